"""Results as the rows of one Markdown table."""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.race import Side

Check = Callable[[Any, Any], tuple[bool, str]]  # from our answer and the peer's: whether they agree, and in what
_COLUMNS = ("work", "ours", "against", "theirs", "ratio (range)", "target", "answers")
_FEATURES = ("avx2", "avx512f", "avx512_bf16", "amx_bf16", "avx_vnni", "avx512_vnni")


@dataclass(frozen=True, slots=True)
class Row:
    work: str
    ours: str = ""
    against: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    met: bool = False
    note: str = ""
    faulty: bool = False

    def markdown(self, judged: bool) -> str:
        verdict = ("" if not (judged and self.target) else ", met" if self.met else ", **missed**") * bool(self.ratio)
        return _line(self.work, self.ours, self.against, self.theirs, self.ratio, self.target + verdict, self.note)


def heading(versions: dict[str, dict[str, str]], threads: int, quick: bool) -> str:
    """The machine, the versions and the table's header."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    features = [name for name in _FEATURES if name in text.split()]
    cpu = (model[1] if model else platform.machine()) + (f" with {', '.join(features)}" if features else "")
    ours, peers = (", ".join(map(" ".join, versions[whose].items())) for whose in ("ours", "peers"))
    about = f"{threads} threads of {cpu}; {platform.system()}, Python {platform.python_version()}."
    warning = ["A quick run: these figures mean nothing."] * quick
    lines = [about, f"Ours: {ours}.", f"Peers: {peers}.", *warning, "", _line(*_COLUMNS), "|---" * len(_COLUMNS) + "|"]
    return "\n".join(lines)


def versus(work: str, ours: Side, peer: Side, check: Check | None = None, at_least: float | None = None) -> Row:
    """How many times faster we are. Each round gives a ratio; the row has their median and their range."""
    work, target = _joined(work, ours.name), f"{at_least:g}x" if at_least else ""
    if trouble := _trouble(ours, peer):
        return Row(work, _time(ours), peer.name, _time(peer), "", target, note=trouble[0], faulty=trouble[1])
    ratios = [theirs / own for theirs, own in zip(peer.seconds, ours.seconds)]
    agreed, note = check(ours.answer, peer.answer) if check else (True, "")
    met = agreed and median(ratios) >= (at_least or 0)
    note = note if agreed else f"DIFFER: {note}"
    return Row(work, _time(ours), peer.name, _time(peer), _spread(ratios), target, met, note, not agreed)


def alone(work: str, ours: Side) -> Row:
    """Work that has no peer."""
    note, faulty = _trouble(ours) or ("", False)
    return Row(_joined(work, ours.name), _time(ours), note=note, faulty=faulty)


def growth(work: str, large: Side, small: Side, at_most: float, most_memory: float | None) -> Row:
    """How many times longer the large input takes. `most_memory` limits the ratio of the peaks."""
    if trouble := _trouble(large, small):
        return Row(work, note=trouble[0], faulty=trouble[1])
    ratios = [more / less for more, less in zip(large.seconds, small.seconds)]
    met = median(ratios) <= at_most and (not most_memory or large.peak <= most_memory * small.peak)
    target = f"at most {at_most:g}x" + (", flat memory" if most_memory else "")
    note = f"peak {large.peak / 1e6:,.0f} MB against {small.peak / 1e6:,.0f} MB"
    return Row(_joined(work, large.name), _time(large), small.name, _time(small), _spread(ratios), target, met, note)


def _trouble(*sides: Side) -> tuple[str, bool] | None:
    """Why there is no ratio, and whether that is a fault."""
    failures = [(f"FAILED: {side.failed}", True) for side in sides if side.failed]
    return next(iter(failures + [(f"skipped: {side.skipped}", False) for side in sides if side.skipped]), None)


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _time(side: Side) -> str:
    if not side.seconds:
        return ""
    seconds = median(side.seconds)
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def _spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def _line(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
