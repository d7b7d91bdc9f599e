from functools import partial

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.errors import SessgnnError
from sessgnn.losses import Objective
from sessgnn.models import SessionModel
from sessgnn.training.recipe import OptimizerSettings

# Reading the loss makes the host wait for a GPU, so it is not done at every step.
_STEPS_BETWEEN_CHECKS = 20


class NextItemModule(LightningModule):
    """Trains any :class:`SessionModel` with any objective."""

    def __init__(
        self,
        model: SessionModel,
        objective: Objective,
        settings: OptimizerSettings,
        steps_per_epoch: int,
    ) -> None:
        super().__init__()
        self.model = model
        self.objective = objective
        self.settings = settings
        self.steps_per_epoch = steps_per_epoch

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = self.settings.build(self.parameters())
        factor = partial(
            self.settings.build_schedule(),
            total_steps=int(self.trainer.estimated_stepping_batches),
            steps_per_epoch=self.steps_per_epoch,
        )
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }

    def on_train_epoch_start(self) -> None:
        self._sums: dict[str, Tensor] = {}
        self.epoch_examples = 0

    def training_step(self, graph: Data, batch_index: int) -> Tensor:
        target = graph.pop("y")  # No model may see it.
        terms = self.objective(self.model(graph), target)
        for name, value in terms.items():
            self._sums[name] = self._sums.get(name, 0) + value.detach().float() * target.numel()
        self.epoch_examples += target.numel()
        if batch_index % _STEPS_BETWEEN_CHECKS == 0:
            self.epoch_means()
        return terms["loss"]

    def epoch_means(self) -> dict[str, float]:
        """The objective's terms over this epoch so far. Raises if training has diverged."""
        if not self._sums["loss"].isfinite():
            raise SessgnnError(
                f"The loss became NaN or infinite by step {self.global_step + 1}. "
                "Try a lower optimizer.lr, or precision=fp32."
            )
        return {name: float(total) / self.epoch_examples for name, total in self._sums.items()}
