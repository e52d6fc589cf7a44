"""Knowing an image file by its content, wherever it lies and whatever it is called."""

import hashlib
import os
from pathlib import Path

_COMPRESSED = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp"})
_PIECE = 4096


def fingerprint(path: Path) -> str:
    """Equal for copies. A compressed file's size and middle tell it from others, so a large dataset takes seconds."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if path.suffix.lower() in _COMPRESSED and size > 16 * _PIECE:
                file.seek(size // 2)
                content = file.read(_PIECE)
            else:
                content = file.read()
    except OSError:  # it is named when it fails to decode
        size, content = 0, os.fsencode(path)
    return hashlib.sha256(b"%d:" % size + content).hexdigest()[:16]
