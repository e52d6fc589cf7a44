"""The optimisers and the learning-rate schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from yolov1_cli.config import TrainConfig
from yolov1_cli.model.network import Network

_FALL = 0.6  # the share of a `linear` run over which the rate falls
_PAPER_STEPS = (75 / 135, 105 / 135)


def learning_rate(config: TrainConfig, progress: float) -> float:
    """The rate when `progress` (0 to 1) of the run is done."""
    assert config.lr
    rise = config.lr * (min(1, 0.1 + 0.9 * progress / config.warmup) if config.warmup else 1)
    if config.schedule == "steps":
        return rise * 0.1 ** sum(progress >= step for step in _PAPER_STEPS)
    return rise * min(1, max(0.01, (1 - progress) / _FALL))


def build_optimizers(network: Network, config: TrainConfig, pretrained: bool) -> list[torch.optim.Optimizer]:
    """Optimisers that cover the trainable parameters between them. Biases and norm layers get no decay.

    The trainer sets each group's rate before each step, as its "share" of `learning_rate`.
    """
    groups: list[dict[str, Any]] = []
    kernels: list[Tensor] = []
    for part, share in (
        (network.backbone, config.backbone_lr if pretrained else 1),
        (network.neck, 1),
        (network.head, 1),
    ):
        trainable = [parameter for parameter in part.parameters() if parameter.requires_grad]
        if config.optimizer == "muon" and part is network.neck and network.config.neck == "context":
            kernels = [parameter for parameter in trainable if parameter.ndim > 1]
            trainable = [parameter for parameter in trainable if parameter.ndim <= 1]
        for decay, matrices in (config.weight_decay, True), (0.0, False):
            if chosen := [parameter for parameter in trainable if (parameter.ndim > 1) == matrices]:
                groups.append({"params": chosen, "share": share, "weight_decay": decay})
    if config.optimizer == "sgd":
        return [torch.optim.SGD(groups, momentum=config.momentum, fused=True)]
    adamw = torch.optim.AdamW(groups, betas=(config.momentum, 0.99), fused=True)
    return [adamw, Muon(kernels, config.momentum, config.weight_decay)] if kernels else [adamw]


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made nearly orthogonal (Jordan et al., 2024), scaled to suit AdamW's rates.

    PyTorch's own takes no conv kernels, and works in bfloat16, which is very slow on a CPU that lacks it.
    """

    def __init__(self, parameters: Iterable[Tensor], momentum: float, decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "share": 1, "momentum": momentum, "weight_decay": decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                gradient = parameter.grad.flatten(1)
                velocity = self.state[parameter].setdefault("velocity", torch.zeros_like(gradient))
                velocity.lerp_(gradient, 1 - group["momentum"])
                update = _orthogonalise(gradient.lerp(velocity, group["momentum"]))
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update.reshape(parameter.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring the singular values near 1. They run on the small Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    gram = matrix @ matrix.T
    transform = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = torch.addmm(3.4445 * identity - 4.775 * gram, gram, gram, alpha=2.0315)
        gram, transform = factor @ gram @ factor, factor @ transform
    return transform @ matrix
