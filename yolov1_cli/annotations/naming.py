"""What the names of folders and files say: which split, and whether images or labels lie there."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

SPLITS = ("train", "val", "trainval", "test")
_SPLIT_WORDS = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "validate": "val",
    "testing": "test",
}
_IMAGE_WORDS = frozenset({"images", "image", "img", "imgs", "jpegimages", "pngimages", "photos", "pictures"})
_LABEL_WORDS = frozenset(
    {"labels", "label", "annotations", "annotation", "annots", "anns", "ann", "xml", "xmls", "txt"}
)


def fold(name: str) -> str:
    """One spelling for names that Windows or macOS take as equal."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(_SPLIT_WORDS.get(word, word) for word in re.findall(r"\d+|[^\W\d_]+", fold(name)))


def split_name(name: str) -> str:
    """`Valid` and `validation` are `val`. A name of the user's own stays as it is."""
    return _SPLIT_WORDS.get(fold(name), name)


def split_in(name: str) -> str | None:
    """The split that a file's stem mentions, as in `pets_val2017`."""
    found = set(_words(name)).intersection(SPLITS)
    if found == {"train", "val"}:
        return "trainval"
    return found.pop() if len(found) == 1 else None


def split_of_folder(parts: Iterable[str]) -> str | None:
    """The split that a relative folder path stands for: `valid/images` or `train2017`, but not `train_station`.

    The outermost wins, so that `val/train` holds validation pictures of trains.
    """
    for part in parts:
        words = [word for word in _subject(part) if not word.isdecimal() and word not in ("set", "data", "obj")]
        if len(words) == 1 and words[0] in SPLITS:
            return words[0]
    return None


def holds_images(folder_name: str) -> bool:
    """Whether this is a name such as `JPEGImages` or `train_images`."""
    return not _IMAGE_WORDS.isdisjoint(_words(folder_name))


def holds_labels(folder_name: str) -> bool:
    """Whether this is a name such as `Annotations` or `train_labels`."""
    return not _LABEL_WORDS.isdisjoint(_words(folder_name))


def is_half(folder_name: str) -> bool:
    """Whether a name such as `annotations` or `train_images` marks half of a dataset, unlike `pet_labels`."""
    return all(word in SPLITS or word.isdecimal() for word in _subject(folder_name))


def _subject(name: str) -> tuple[str, ...]:
    return tuple(word for word in _words(name) if word not in _IMAGE_WORDS and word not in _LABEL_WORDS)


@lru_cache(maxsize=4096)
def place(folder: str) -> tuple[str, ...]:
    """A folder path less its words for images and labels: the same for `images/val` and `labels/valid`."""
    return tuple(" ".join(words) for part in re.split(r"[\\/]", folder) if (words := _subject(part)))


def in_split_order(names: Iterable[str]) -> list[str]:
    """Train, val and test first, then the rest by name."""
    return sorted(names, key=lambda name: (SPLITS.index(name) if name in SPLITS else len(SPLITS), name))
