"""Learning-rate schedules: each gives the factor on the base rate at a step, counted from 0."""

from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import Field, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]


class Schedule(Protocol):
    def __call__(self, step: int, total_steps: int, steps_per_epoch: int) -> float: ...


@dataclass(frozen=True)
class LinearSchedule:
    """Rises over the first share ``warmup`` of all steps; falls to 0 over the last ``decay``."""

    warmup: Share
    decay: Share

    def __call__(self, step: int, total_steps: int, steps_per_epoch: int) -> float:
        rising = (step + 1) / max(self.warmup * total_steps, 1)
        falling = (total_steps - step) / max(self.decay * total_steps, 1)
        return min(rising, falling, 1.0)


@dataclass(frozen=True)
class StepSchedule:
    """Multiplies by ``factor`` after every ``epochs`` epochs."""

    epochs: PositiveInt
    factor: Annotated[float, Field(gt=0, le=1)]

    def __call__(self, step: int, total_steps: int, steps_per_epoch: int) -> float:
        return self.factor ** (step // steps_per_epoch // self.epochs)


SCHEDULES: dict[str, type[Schedule]] = {"linear": LinearSchedule, "step": StepSchedule}
