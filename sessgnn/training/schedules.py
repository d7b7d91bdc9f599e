"""Learning-rate schedules: each gives the factor on the base rate at a step, counted from 0."""

import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]


def _warming_up(step: int, total_steps: int, share: float) -> float:
    return min((step + 1) / max(share * total_steps, 1), 1.0)


@dataclass(frozen=True)
class StepSchedule:
    """Multiplies by ``factor`` after every ``epochs`` epochs, at most ``drops`` times, so that a
    longer run goes on learning. It first rises over the share ``warmup`` of all steps.

    The rate holds within an epoch. In time order, one that fell to 0 would skip the latest clicks.
    """

    epochs: PositiveInt = 1
    factor: Annotated[float, Field(gt=0, le=1)] = 0.5
    drops: NonNegativeInt | None = 3
    warmup: Share = 0.0

    def __call__(self, step: int, total_steps: int, steps_per_epoch: int) -> float:
        due = step // steps_per_epoch // self.epochs
        drops = due if self.drops is None else min(due, self.drops)
        return self.factor**drops * _warming_up(step, total_steps, self.warmup)


@dataclass(frozen=True)
class LinearSchedule:
    """Rises over the first share ``warmup`` of all steps; falls to 0 over the last ``decay``."""

    warmup: Share = 0.02
    decay: Share = 0.6

    def __call__(self, step: int, total_steps: int, steps_per_epoch: int) -> float:
        falling = (total_steps - step) / max(self.decay * total_steps, 1)
        return min(_warming_up(step, total_steps, self.warmup), falling)


@dataclass(frozen=True)
class CosineSchedule:
    """Rises over the first share ``warmup`` of all steps, then falls to 0 along half a cosine."""

    warmup: Share = 0.02

    def __call__(self, step: int, total_steps: int, steps_per_epoch: int) -> float:
        start = self.warmup * total_steps
        progress = max(step - start, 0) / max(total_steps - start, 1)
        return _warming_up(step, total_steps, self.warmup) * (1 + math.cos(math.pi * progress)) / 2


SCHEDULES = {"step": StepSchedule, "linear": LinearSchedule, "cosine": CosineSchedule}
