from functools import partial

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data

from sessgnn.errors import SessgnnError
from sessgnn.models import SessionModel
from sessgnn.training.recipe import OptimizerSettings

# Reading the loss makes the host wait for a GPU, so it is not done at every step.
_STEPS_BETWEEN_CHECKS = 20


class NextItemModule(LightningModule):
    """Trains any :class:`SessionModel` with any loss."""

    def __init__(
        self, model: SessionModel, loss: Module, settings: OptimizerSettings, steps_per_epoch: int
    ) -> None:
        super().__init__()
        self.model = model
        self.loss = loss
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
        self._loss_sum = torch.zeros((), device=self.device)
        self.epoch_examples = 0

    def training_step(self, graph: Data, batch_index: int) -> Tensor:
        target = graph.pop("y")  # No model may see it.
        loss = self.loss(self.model(graph), target)
        self._loss_sum += loss.detach() * target.numel()
        self.epoch_examples += target.numel()
        if batch_index % _STEPS_BETWEEN_CHECKS == 0:
            self.epoch_loss()
        return loss

    def epoch_loss(self) -> float:
        """The mean loss of this epoch so far. Raises if training has diverged."""
        if not self._loss_sum.isfinite():
            raise SessgnnError(
                f"The loss became NaN or infinite by step {self.global_step + 1}. "
                "Try a lower optimizer.lr, or precision=fp32."
            )
        return float(self._loss_sum) / self.epoch_examples
