"""What the cases share: the options, a scratch folder, and the workers' environment."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.worker import versions

_OURS = ["yolov1", "torch", "numpy", "onnxruntime"]
_PEERS = [line for line in Path(__file__).with_name("peers.txt").read_text().splitlines() if not line.startswith("#")]
DISTINCT_PHOTOS = 50  # a larger folder repeats them, so a threshold set on these holds for all of it
_OFFLINE = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "ORT_DISABLE_TELEMETRY": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "HF_HUB_OFFLINE": "1",
}


class WorkerError(Exception):
    """The message is the last line that the worker printed. Its last few lines go to stderr."""

    def __init__(self, log: str) -> None:
        lines = log.strip().splitlines() or ["ended without a message, perhaps for lack of memory"]
        print("\n".join(lines[-15:]), file=sys.stderr)
        super().__init__(lines[-1])


def worker_command(python: Path | str, mode: str, target: str, arguments: dict[str, Any]) -> list[str]:
    return [str(python), "-m", "benchmarks.worker", mode, target, json.dumps(arguments, default=str)]


@dataclass
class Bench:
    """Every worker runs in `folder`, so inputs are known by relative names."""

    folder: Path
    peers: Path
    darknet: Path | None
    voc: Path | None
    scoring: Path | None
    quick: bool
    _made: dict[tuple[str, ...], Any] = field(default_factory=dict)

    @property
    def threads(self) -> int:
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

    @cached_property
    def environment(self) -> dict[str, str]:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), str(self.threads))
        places = {"PYTHONPATH": str(Path(__file__).absolute().parents[1]), "YOLO_CONFIG_DIR": str(self.folder)}
        return {**os.environ, **_OFFLINE, **threads, **places}

    @cached_property
    def versions(self) -> dict[str, dict[str, str]]:
        return {"ours": versions(_OURS), "peers": self.make("worker:versions", peer=True, packages=[*_PEERS, "torch"])}

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def make(self, target: str, peer: bool = False, **arguments: Any) -> Any:
        """Call a function in a worker, once for these arguments.

        This process stays small that way, and a child's peak memory starts from its parent's.
        """
        command = tuple(worker_command(self.peers if peer else sys.executable, "call", target, arguments))
        if command not in self._made:
            done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
            if done.returncode:
                raise WorkerError(done.stderr)
            self._made[command] = json.loads(done.stdout)
        return self._made[command]

    def dataset(self, images: int, classes: int = 80, size: tuple[int, int] | None = None) -> dict[str, str]:
        """Photos of VOC, or stretched to `size`, with random labels."""
        return self.make("inputs.data:dataset", images=images, classes=classes, size=size, voc=self.voc)

    def sample_photos(self) -> str:
        """A folder with each photo once."""
        return self.dataset(self.size(DISTINCT_PHOTOS, 4))["images"]
