"""The syntax of a Darknet cfg: like INI, but section names repeat and their order counts."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_text

_MAX_BYTES = 2**20
_SHORT_NAMES = {
    "network": "net",
    "conv": "convolutional",
    "max": "maxpool",
    "conn": "connected",
    "avg": "avgpool",
    "soft": "softmax",
}


@dataclass(slots=True)
class Section:
    name: str
    path: Path
    line: int
    values: dict[str, str] = field(default_factory=dict)

    def fault(self, message: str) -> YoloError:
        return YoloError(f"{self.path}, line {self.line}: [{self.name}] {message}")

    def whole(self, key: str, default: int, least: int = 1, most: int = 2**20) -> int:
        text = self.values.get(key, str(default))
        if not (re.fullmatch(r"[0-9]{1,9}", text) and least <= int(text) <= most):
            found = f"{key}={text[:40]}" if key in self.values else f"no {key}"
            raise self.fault(f"has {found}. Give a whole number from {least} to {most:,}.")
        return int(text)

    def flag(self, key: str) -> bool:
        return bool(self.whole(key, 0, least=0))

    def chance(self, key: str, default: float) -> float:
        text = self.values.get(key, str(default))
        if not re.fullmatch(r"0\.?|0?\.[0-9]{1,15}", text):
            raise self.fault(f"has {key}={text[:40]}. Give a decimal number from 0 to under 1.")
        return float(text)


def read_sections(path: Path) -> list[Section]:
    """As Darknet reads them: spaces do not count, and the first of a repeated key wins. The first is `[net]`."""
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise YoloError(f"{path}: is over {_MAX_BYTES:,} bytes, so it is no Darknet cfg. Give the network's .cfg file.")
    sections: list[Section] = []
    for number, line in enumerate(read_text(path, _MAX_BYTES).splitlines(), 1):
        text = "".join(re.split("[#;]", line, maxsplit=1)[0].split())
        key, equals, value = text.partition("=")
        if name := re.fullmatch(r"\[(\w{1,40})\]", text):
            sections.append(Section(_SHORT_NAMES.get(name[1], name[1]), path, number))
        elif text and not sections:
            break
        elif equals:
            sections[-1].values.setdefault(key, value)
        elif text:
            raise YoloError(f"{path}, line {number}: is neither [section] nor key=value. Correct it, or put # first.")
    if not sections or sections[0].name != "net":
        raise YoloError(f"{path}: does not start with [net], so it is no Darknet cfg. Give the network's .cfg file.")
    return sections
