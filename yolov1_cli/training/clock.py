"""How far a run has come: by its steps, or by its budget of time."""

import math
import time

from yolov1_cli.config import TrainConfig
from yolov1_cli.training.state import State

_MOST_FOR_VALIDATION = 0.15  # of a budget, for one validation
_FORWARD_SHARE = 0.6  # of a training step, on the safe side
_EXIT_SECONDS = 2.8  # for the report, for deleting the cache and for Python to exit


class Clock:
    """`started` is the time.monotonic() at which this sitting began. The costs are in seconds and kept up to date."""

    def __init__(self, config: TrainConfig, state: State, epoch_steps: int, started: float, caching: bool) -> None:
        self.budget, self.state, self.caching = config.time, state, caching
        self.steps = max(1, math.ceil(config.epochs * epoch_steps - 1e-9)) if config.epochs else None
        self.zero = started - state.seconds
        # The schedule starts with the first step, not with loading.
        self.lead = 0.0 if state.step else self.elapsed
        self.step_cost = self.save_cost = 0.0
        self.val_image_cost: float | None = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.zero

    def progress(self, step: int, val_images: int) -> float:
        """0 to 1 once `step` steps are done. A budget keeps back the time for the last validation and save."""
        if self.steps:
            return min(1, step / self.steps)
        assert self.budget
        closing = self.affordable(val_images) * self._val_image_cost() + 1.5 * self.save_cost + self.step_cost
        usable = self.budget - self.lead - 1.2 * closing - _EXIT_SECONDS
        return min(1, (self.elapsed - self.lead) / usable) if usable > 0 else float(step > 0)

    def affordable(self, val_images: int) -> int:
        """How many images each validation scores. The first fixes it, so that scores can be compared."""
        if self.state.val_images is not None:
            return self.state.val_images
        if not self.budget or not self._val_image_cost():
            return val_images
        return min(val_images, max(4, int(_MOST_FOR_VALIDATION * self.budget / self._val_image_cost())))

    def _val_image_cost(self) -> float:
        if self.val_image_cost is not None:
            return self.val_image_cost
        # While features are being cached, a step is mostly the backbone, which a new validation image needs as well.
        return self.state.training_seconds / max(1, self.state.images) * (1 if self.caching else _FORWARD_SHARE)
