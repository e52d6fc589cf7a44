"""Fold batch norm into the convs before it.

The order of a network's modules does not say what feeds what, so the pairs are found by watching one forward pass.
"""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from yolov1_cli.model.network import Network


class _Watcher(TorchFunctionMode):
    """Counts the operations that read each tensor, and notes each batch norm that reads a conv's output."""

    def __init__(self) -> None:
        super().__init__()
        self.reads: Counter[Tensor] = Counter()  # tensors hash by identity
        self.weights: dict[Tensor, Tensor] = {}  # by the conv's output
        self.chains: list[tuple[Tensor, Tensor, Tensor]] = []  # a conv's weight, its output, a running mean

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if _tensors([result]):  # asking for a shape is not reading
            self.reads.update(_tensors([*args, *(kwargs or {}).values()]))
        if func is F.conv2d:
            self.weights[result] = args[1]
        elif func is F.batch_norm and args[0] in self.weights:
            self.chains.append((self.weights[args[0]], args[0], args[1]))
        return result


def _tensors(values: list[Any]) -> list[Tensor]:
    groups = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [value for group in groups for value in group if isinstance(value, Tensor)]


def _remainder(norm: nn.Module) -> nn.Module | None:
    """What a batch-norm layer does besides normalising; None for any other module."""
    if type(norm).__name__ == "BatchNormAct2d":  # timm's, which is slow to import
        return norm.get_submodule("act")
    return nn.Identity() if type(norm) is nn.BatchNorm2d else None


@torch.no_grad()
def fold_batch_norm(network: Network) -> None:
    """Change a network, on the CPU and in evaluation mode, into one that gives the same output but cannot be trained.

    A batch norm stays unless it alone reads the output of a conv, and each of the two runs once.
    """
    norms: dict[Any, Any] = {norm.running_mean: norm for norm in network.modules() if _remainder(norm) is not None}
    if not norms:
        return
    convs = {conv.weight: conv for conv in network.modules() if isinstance(conv, nn.Conv2d)}
    shape = (32, 32, 3) if network.config.backbone in ("paper", "fast") else network.sizing.shape  # those take any size
    with _Watcher() as watcher:
        network(torch.zeros(1, *shape).permute(0, 3, 1, 2))
    folded = set()
    for weight, output, mean in watcher.chains:
        if weight in convs and mean in norms and all(watcher.reads[tensor] == 1 for tensor in (weight, output, mean)):
            conv, norm = convs[weight], norms[mean]
            conv.weight, conv.bias = nn.utils.fuse_conv_bn_weights(
                conv.weight, conv.bias, mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
            folded.add(norm)
    for name, module in list(network.named_modules(remove_duplicate=False)):
        if module in folded:
            network.set_submodule(name, _remainder(module))  # type: ignore[arg-type]
