"""One optimiser step, and everything that a step changes."""

import copy
import math
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from yolov1_cli.config import Config
from yolov1_cli.devices import Runtime
from yolov1_cli.group import Group
from yolov1_cli.loss import TERMS, loss_divisor, loss_terms
from yolov1_cli.model.darknet import BACKBONES
from yolov1_cli.model.network import Network
from yolov1_cli.training.optimizer import build_optimizers, learning_rate


class Outcome(NamedTuple):
    """The same in every process."""

    terms: dict[str, float]
    taken: bool  # False if the loss or a gradient was not finite, and nothing was changed
    rescaled: bool  # not taken only because fp16's loss scale was too high, which is routine
    votes: list[float]  # summed over the processes


class Learner:
    """The network with its optimisers, loss scaler and moving average. `result` is the network to score and save."""

    def __init__(self, network: Network, config: Config, runtime: Runtime, group: Group) -> None:
        self.config, self.runtime, self.group = config, runtime, group
        self.network: Network = network.to(runtime.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        _freeze_unused(network, runtime.device)
        self.model = DistributedDataParallel(network) if group.size > 1 else network
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        pretrained = config.model.pretrained and config.model.backbone not in BACKBONES
        self.optimizers = build_optimizers(network, config.train, pretrained)
        self.scaler = torch.amp.GradScaler(runtime.device.type, init_scale=2**10, enabled=runtime.precision == "fp16")
        self.result = network
        if config.train.average:
            frozen = {id(parameter): parameter for parameter in network.parameters() if not parameter.requires_grad}
            self.result = copy.deepcopy(network, frozen)
        self.statistics = [
            buffer for module in network.train().modules() if module.training for buffer in module.buffers(False)
        ]

    def step(
        self,
        inputs: Tensor | list[Tensor],
        targets: Tensor,
        step: int,
        progress: float,
        share: float,
        votes: list[float],
    ) -> Outcome:
        """Learn from this process's `share` of a batch.

        `votes` ride along with the loss, so that the processes agree, and a GPU is waited for, just once a step.
        """
        train = self.config.train
        # Dropout depends on the step alone, so no random state needs saving.
        torch.manual_seed(int(np.random.SeedSequence((train.seed, step, self.group.rank)).generate_state(1)[0]))
        statistics = [buffer.clone() for buffer in self.statistics]
        terms = self._backward(inputs, targets, share)
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.get_total_norm([parameter.grad for parameter in self.parameters if parameter.grad is not None])
        shared = torch.cat([terms, norm[None], torch.tensor(votes).to(terms.device, non_blocking=True)])
        values = self.group.add(shared).tolist()
        losses, summed_norm, votes = values[: len(TERMS)], values[len(TERMS)], values[len(TERMS) + 1 :]

        taken = math.isfinite(sum(losses) + summed_norm)
        if taken:
            if train.clip and summed_norm > train.clip * self.group.size:
                nn.utils.clip_grads_with_norm_(self.parameters, train.clip, norm)
            self._update(step, progress)
        else:
            for buffer, before in zip(self.statistics, statistics):
                buffer.copy_(before)
        self.scaler.update()
        self.network.zero_grad()
        rescaled = not taken and math.isfinite(sum(losses)) and self.scaler.get_scale() > 1
        return Outcome(dict(zip(TERMS, losses)), taken, rescaled, votes)

    def _backward(self, inputs: Tensor | list[Tensor], targets: Tensor, share: float) -> Tensor:
        """Accumulate gradients piece by piece. Returns this process's part of each loss term."""
        weight = share / loss_divisor(targets, self.config.loss)
        size = -(-len(targets) // self.config.train.accumulate)
        total = torch.zeros(len(TERMS), device=targets.device)
        for start in range(0, len(targets), size):
            part = slice(start, start + size)
            model, more = self.model, part.stop < len(targets)
            with model.no_sync() if more and isinstance(model, DistributedDataParallel) else nullcontext():
                with self.runtime.autocast():
                    output = model([map_[part] for map_ in inputs] if isinstance(inputs, list) else inputs[part])
                named = loss_terms(output, targets[part], self.network.grid, self.config.loss)
                terms = torch.stack(list(named.values())) * weight
                self.scaler.scale(terms.sum() * self.group.size).backward()  # DDP then averages over the processes
            total += terms.detach()
        return total

    def _update(self, step: int, progress: float) -> None:
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["share"] * learning_rate(self.config.train, progress)
            optimizer.step()
        if self.result is not self.network:
            decay = min(self.config.train.average, (1 + step) / (10 + step))  # at first, forget quickly
            with torch.no_grad():
                torch._foreach_lerp_(_averaged(self.result), _averaged(self.network), 1 - decay)

    def is_finite(self) -> bool:
        return all(tensor.isfinite().all() for tensor in _averaged(self.network))

    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"network": self.network, "scaler": self.scaler}
        if self.result is not self.network:
            parts["average"] = self.result
        return parts | {type(optimizer).__name__: optimizer for optimizer in self.optimizers}

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            if state[name]:  # the scaler has no state unless the run was in fp16
                part.load_state_dict(state[name])


def _averaged(network: Network) -> list[Tensor]:
    """The tensors that training changes."""
    parameters: list[Tensor] = [parameter for parameter in network.parameters() if parameter.requires_grad]
    return parameters + [buffer for buffer in network.buffers() if buffer.is_floating_point()]


def _freeze_unused(network: Network, device: torch.device) -> None:
    """DDP waits for every gradient, and a cut backbone can keep layers that no longer lead to the output."""
    parameters = [parameter for parameter in network.backbone.parameters() if parameter.requires_grad]
    if parameters:
        output = network.eval()(torch.zeros(1, 3, *network.sizing.shape[:2], device=device))
        for parameter, gradient in zip(parameters, torch.autograd.grad(output.sum(), parameters, allow_unused=True)):
            parameter.requires_grad_(gradient is not None)
