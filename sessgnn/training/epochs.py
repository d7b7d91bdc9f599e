from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import cast

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from sessgnn.training.module import NextItemModule


@dataclass(frozen=True)
class Epoch:
    """One epoch's record. ``train`` has each loss term's mean; ``seconds`` omits validation."""

    epoch: int
    train: dict[str, float]
    examples: int
    seconds: float
    valid: dict[str, float]


class EpochKeeper(Callback):
    """Records each epoch. Given ``validate``, it also stops early, and ends training on the weights
    of the best epoch."""

    def __init__(
        self, validate: Callable[[], dict[str, float]] | None, monitor: str, patience: int | None
    ) -> None:
        self.validate = validate
        self.monitor = monitor
        self.patience = patience
        self.history: list[Epoch] = []
        self._best_weights: dict[str, Tensor] = {}

    @property
    def chosen(self) -> Epoch:
        """The first epoch with the best validation result, or without validation the last."""
        if self.validate is None:
            return self.history[-1]
        return max(self.history, key=lambda epoch: epoch.valid[self.monitor])

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._started = perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        module = cast(NextItemModule, pl_module)
        terms = module.epoch_means()  # Before the clock is read, as it waits for a GPU.
        seconds = perf_counter() - self._started
        valid = self.validate() if self.validate else {}
        latest = Epoch(len(self.history) + 1, terms, module.epoch_examples, seconds, valid)
        self.history.append(latest)

        if self.validate and self.chosen is latest:
            self._best_weights = {
                name: value.clone() for name, value in module.state_dict().items()
            }
        if self.patience is not None and latest.epoch - self.chosen.epoch >= self.patience:
            trainer.should_stop = True

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._best_weights:
            pl_module.load_state_dict(self._best_weights)
