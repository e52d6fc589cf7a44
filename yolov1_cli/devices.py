"""Where a network runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from yolov1_cli.errors import YoloError

# With int8, all but the products of a backbone's linear layers stays in float32.
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.float32}


@dataclass(frozen=True, slots=True)
class Runtime:
    device: torch.device
    precision: str

    @classmethod
    def choose(cls, device: str | None = None, precision: str | None = None, index: int = 0) -> "Runtime":
        """By default CUDA card `index`, then MPS, then the CPU, in the fastest precision that is safe there."""
        chosen = _device(device, index)
        if precision is not None and precision not in _DTYPES:
            raise YoloError(f"precision {precision!r} is unknown. Use fp32, bf16, fp16 or int8.")
        if precision == "int8" and not (chosen.type == "cpu" and has_onednn()):
            raise YoloError("precision int8 runs only on an x86 CPU. Leave it out.")
        return cls(chosen, precision or _fastest_precision(chosen))

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if mixed else None, enabled=mixed)

    def __str__(self) -> str:
        return f"{self.device}, {self.precision}"


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def _device(name: str | None, index: int) -> torch.device:
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    name = name or next(kind for kind, count in counts.items() if count)
    kind, _, number = (f"cuda:{index}" if name == "cuda" else name).partition(":")
    if not (number or "0").isdecimal() or int(number or 0) >= counts.get(kind, 0):
        present = [*(f"cuda:{card}" for card in range(counts["cuda"])), *["mps"] * counts["mps"], "cpu"]
        raise YoloError(f"--device {name}: this machine has no such device. It has {', '.join(present)}.")
    return torch.device(kind, int(number)) if kind == "cuda" else torch.device(kind)


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device) >= (8, 0) else "fp16"
    if device.type == "cpu":
        flags = torch.cpu.get_capabilities()
        if flags.get("avx512_bf16") or flags.get("amx_bf16"):  # emulated, it is many times slower than fp32
            return "bf16"
    return "fp32"


@contextmanager
def out_of_memory(remedy: str) -> Iterator[None]:
    """Report a failed allocation, on any device, as a message for the user."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        signs = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
        if isinstance(error, RuntimeError) and not any(sign in str(error) for sign in signs):
            raise
        raise YoloError(f"out of memory. {remedy}") from error
