"""Weights in 8 bits, for a file of a quarter the size. They are widened again on loading."""

import torch
from torch import Tensor

_SCALE = ".scale"
_SMALLEST = 100_000  # values; smaller tensors take little room, and stay exact


def packed(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each large matrix or kernel as int8, with a float32 step for each of its rows under `<name>.scale`."""
    result = dict(tensors)
    for name, tensor in tensors.items():
        if tensor.ndim > 1 and len(tensor) > 1 and tensor.numel() >= _SMALLEST:
            step = tensor.abs().amax(tuple(range(1, tensor.ndim)), keepdim=True).clamp(min=1e-30) / 127
            result |= {name: (tensor / step).round().to(torch.int8), name + _SCALE: step}
    return result


def unpacked(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    result = dict(tensors)
    for name, tensor in tensors.items():
        if tensor.dtype == torch.int8 and name + _SCALE in result:
            result[name] = tensor * result.pop(name + _SCALE)
    return result
