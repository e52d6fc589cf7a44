"""The processes that torchrun started, or this one alone. Every method is called by all of them, in the same order."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch import distributed as dist

from yolov1_cli.devices import Runtime
from yolov1_cli.errors import YoloError

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Group:
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # among the processes of this machine

    @property
    def first(self) -> bool:
        return self.rank == 0

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, by rank. It also makes each wait for the others."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def from_first(self, function: Callable[[], Value]) -> Value:
        """Run `function` in the first process only. All get its result, or its YoloError."""
        if self.size == 1:
            return function()
        outcome: list[Any] = [None]
        if self.first:
            try:
                outcome[0] = function()
            except YoloError as error:
                outcome[0] = error
        dist.broadcast_object_list(outcome)
        if isinstance(outcome[0], YoloError):
            raise outcome[0]
        return outcome[0]

    def add(self, tensor: Tensor) -> Tensor:
        """Sum a tensor over the processes, in place."""
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def copy_from_first(self, tensors: list[Tensor]) -> None:
        if self.size > 1:
            for tensor in tensors:
                dist.broadcast(tensor, 0)


@contextmanager
def joined(device: str | None, precision: str | None) -> Iterator[tuple[Group, Runtime]]:
    """Choose this process's device and, under torchrun, join the others: NCCL on CUDA, otherwise Gloo."""
    group = Group()
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        group = Group(*(int(os.environ.get(name, 0)) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))
    runtime = Runtime.choose(device, precision, group.local_rank)
    if runtime.device.type == "cuda":
        torch.cuda.set_device(runtime.device)
    if group.size == 1 or dist.is_initialized():
        yield group, runtime
        return
    dist.init_process_group("nccl" if runtime.device.type == "cuda" else "gloo")
    try:
        yield group, runtime
    except RuntimeError as error:
        if not isinstance(error, dist.DistError) and "gloo" not in str(error):
            raise
        raise YoloError(
            "another process of this job has stopped; its own message says why. Add --resume to go on with a run."
        ) from error
    dist.destroy_process_group()  # not after a failure, when it could wait for ever
