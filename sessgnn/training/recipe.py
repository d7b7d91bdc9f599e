from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch.nn import Parameter

from sessgnn.compute import Accelerator, has_native_bf16, pick_device
from sessgnn.data import ProtocolSettings
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import METRIC_NAMES
from sessgnn.losses import Objective
from sessgnn.models import build_model
from sessgnn.options import build, look_up
from sessgnn.training.objective import build_objective
from sessgnn.training.schedules import SCHEDULES, Schedule, Share

_AUTO_STEPS_PER_EPOCH = 200


@dataclass(frozen=True)
class OptimizerSettings:
    name: Literal["adam", "adamw"]
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    schedule: dict[str, Any]

    def build(self, parameters: Iterable[Parameter]) -> torch.optim.Optimizer:
        optimizer = torch.optim.Adam if self.name == "adam" else torch.optim.AdamW
        return optimizer(parameters, lr=self.lr, weight_decay=self.weight_decay, fused=True)

    def build_schedule(self) -> Schedule:
        schedule_class, options = look_up(SCHEDULES, self.schedule, "optimizer.schedule")
        return build(schedule_class, options, "optimizer.schedule")


@dataclass(frozen=True)
class TrainerSettings:
    accelerator: Accelerator
    max_epochs: PositiveInt
    max_steps: PositiveInt | None
    shuffle: Share
    monitor: str
    patience: PositiveInt | None
    progress: bool

    def __post_init__(self) -> None:
        if self.monitor not in METRIC_NAMES:
            names = ", ".join(METRIC_NAMES)
            raise SessgnnError(f"Bad option 'trainer.monitor={self.monitor}': choose from {names}.")


@dataclass(frozen=True)
class Recipe:
    """Everything about a training run but its data. ``conf/train.yaml`` explains each entry."""

    seed: Annotated[int, Field(ge=0, lt=2**63)]
    batch_size: PositiveInt | Literal["auto"]
    eval_batch_size: PositiveInt
    precision: Literal["auto", "fp32", "bf16"]
    model: dict[str, Any]
    loss: dict[str, Any]
    aux: dict[str, Any]
    optimizer: OptimizerSettings
    trainer: TrainerSettings
    protocol: ProtocolSettings

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Recipe":
        """Checks every option, so that a mistake shows before any data is read."""
        groups = {
            "optimizer": OptimizerSettings,
            "trainer": TrainerSettings,
            "protocol": ProtocolSettings,
        }
        settings: dict[str, Any] = {
            key: build(group, config[key], key) for key, group in groups.items() if key in config
        }
        recipe = build(cls, {**config, **settings})
        with torch.device("meta"):
            model = build_model(recipe.model, num_items=1)
        if recipe.build_objective().weights and not model.has_views:
            raise SessgnnError(
                f"The losses in 'aux' need two views, which {recipe.model['name']} lacks."
            )
        recipe.optimizer.build_schedule()
        pick_device(recipe.trainer.accelerator)
        return recipe

    @property
    def device(self) -> torch.device:
        return pick_device(self.trainer.accelerator)

    @property
    def uses_bf16(self) -> bool:
        return (
            has_native_bf16(self.device) if self.precision == "auto" else self.precision == "bf16"
        )

    @property
    def precision_used(self) -> str:
        return "bf16" if self.uses_bf16 else "fp32"

    def batch_size_for(self, examples: int) -> int:
        """``auto`` gives a small log smaller batches, or its few epochs would be too few steps."""
        if self.batch_size != "auto":
            return self.batch_size
        return min(max(examples // _AUTO_STEPS_PER_EPOCH, 16), 1024)

    def build_objective(self) -> Objective:
        return build_objective(self.loss, self.aux)
