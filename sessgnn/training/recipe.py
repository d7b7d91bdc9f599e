from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch.distributed import is_torchelastic_launched
from torch.nn import Parameter

from sessgnn.compute import Accelerator, has_native_bf16, pick_device
from sessgnn.data import ProtocolSettings
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import METRIC_NAMES
from sessgnn.losses import BinaryLoss, Objective, SampledSoftmaxLoss
from sessgnn.models import build_model, network_of
from sessgnn.options import build, look_up
from sessgnn.training.objective import build_objective
from sessgnn.training.optimizers import RowAdam
from sessgnn.training.schedules import SCHEDULES, Schedule, Share

_AUTO_STEPS_PER_EPOCH = 200


@dataclass(frozen=True)
class OptimizerSettings:
    name: Literal["adam", "adamw"]
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    schedule: dict[str, Any]

    def build(self, parameters: Iterable[Parameter]) -> torch.optim.Optimizer:
        return RowAdam(
            parameters,
            lr=self.lr,
            weight_decay=self.weight_decay,
            decoupled_weight_decay=self.name == "adamw",
            fused=True,
        )

    def build_schedule(self) -> Schedule:
        schedule_class, options = look_up(SCHEDULES, self.schedule, "optimizer.schedule")
        return build(schedule_class, options, "optimizer.schedule")


@dataclass(frozen=True)
class TrainerSettings:
    accelerator: Accelerator
    devices: Annotated[int, Field(ge=1, le=1024)]
    max_epochs: PositiveInt
    max_steps: PositiveInt | None
    shuffle: Share
    monitor: str
    patience: PositiveInt | None
    progress: bool
    compile: bool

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
        """Checks all options but those of ``data`` and ``logger``, before any data is read."""
        groups = {
            "optimizer": OptimizerSettings,
            "trainer": TrainerSettings,
            "protocol": ProtocolSettings,
        }
        settings: dict[str, Any] = {
            key: build(group, config[key], key) for key, group in groups.items() if key in config
        }
        options = {key: value for key, value in config.items() if key not in ("data", "logger")}
        # These two are saved with the model, among its arguments.
        parts = {key: part for key in ("head", "blend") if (part := options.pop(key, None))}
        if parts:
            options["model"] = {**options.get("model", {}), **parts}
        recipe = build(cls, {**options, **settings})
        recipe._check_combination()
        recipe.optimizer.build_schedule()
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

    def build_objective(self, num_items: int = 1) -> Objective:
        return build_objective(self.loss, self.aux, num_items, self.trainer.devices)

    def check_hardware(self) -> None:
        """Apart from the other checks, since a sweep may be launched from another machine."""
        wanted, found = self.trainer.devices, torch.cuda.device_count()
        if self.device.type == "cuda" and wanted > found and not is_torchelastic_launched():
            raise SessgnnError(f"trainer.devices={wanted}, but torch finds {found} CUDA device(s).")

    def _check_combination(self) -> None:
        with torch.device("meta"):
            network = network_of(build_model(self.model, num_items=1))
        name, objective, devices = self.model["name"], self.build_objective(), self.trainer.devices
        if objective.weights and not (network and network.has_views):
            raise SessgnnError(f"The losses in 'aux' need two views, which {name} lacks.")
        if network is None:
            if devices > 1:
                raise SessgnnError(f"{name} only counts, so it takes no trainer.devices={devices}.")
            return
        if isinstance(objective.main, SampledSoftmaxLoss) and not network.takes_samples:
            raise SessgnnError(f"{name} cannot score a sample of the items. Use loss=softmax.")
        if isinstance(objective.main, BinaryLoss) and network.has_interaction:
            raise SessgnnError(f"{name} cannot take loss=binary. Use a softmax.")
        if self.batch_size != "auto" and self.batch_size < devices:
            raise SessgnnError(
                f"batch_size={self.batch_size} is shared by all processes, so it must be at least "
                f"trainer.devices={devices}."
            )
