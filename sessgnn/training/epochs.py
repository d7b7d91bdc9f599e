from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import cast

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from sessgnn.evaluation import ranking_metrics
from sessgnn.training.checkpoint import Checkpoint, Epoch
from sessgnn.training.module import NextItemModule
from sessgnn.training.recipe import TrainerSettings


class EpochKeeper(Callback):
    """Records each epoch in ``state``, saves that to ``path``, and calls ``on_epoch``. Given
    ``validate``, which returns ranks, it also keeps the best weights and stops early."""

    def __init__(
        self,
        state: Checkpoint,
        path: Path | None,
        validate: Callable[[], Tensor] | None,
        settings: TrainerSettings,
        on_epoch: Callable[[Epoch], None] | None,
    ) -> None:
        self.state = state
        self.path = path
        self.validate = validate
        self.settings = settings
        self.on_epoch = on_epoch

    @property
    def chosen(self) -> Epoch:
        """The first epoch with the best validation result, or without validation the last."""
        if self.validate is None:
            return self.state.history[-1]
        return max(self.state.history, key=lambda epoch: epoch.valid[self.settings.monitor])

    @property
    def is_out_of_patience(self) -> bool:
        epochs, patience = len(self.state.history), self.settings.patience
        return patience is not None and epochs > 0 and epochs - self.chosen.epoch >= patience

    def record(self, terms: dict[str, float], examples: int, seconds: float) -> Epoch:
        started = perf_counter()
        ranks = self.validate() if self.validate else None
        valid = {} if ranks is None else ranking_metrics(ranks)
        number = len(self.state.history) + 1
        latest = Epoch(number, terms, examples, seconds, valid, perf_counter() - started)
        self.state.history.append(latest)
        if self.chosen is latest:
            self.state.best_ranks = ranks
        if self.on_epoch:
            self.on_epoch(latest)
        return latest

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._started = perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        module, state = cast(NextItemModule, pl_module), self.state
        terms, examples = module.epoch_totals()  # Before the clock is read, as it waits for a GPU.
        latest = self.record(terms, examples, perf_counter() - self._started)

        state.weights = {
            name: value.to("cpu", copy=True) for name, value in module.model.state_dict().items()
        }
        if self.chosen is latest:
            state.best = state.weights
        if self.path is not None and trainer.is_global_zero:
            state.optimizer = module.optimizer_state()
            state.save(self.path)
        trainer.should_stop = self.is_out_of_patience
