from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, cast

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch import Tensor
from torch.nn import Module

from sessgnn.models.state import state_of
from sessgnn.training.checkpoint import Checkpoint, Epoch
from sessgnn.training.module import NextItemModule
from sessgnn.training.optimization import MONITOR, SHORTFALL
from sessgnn.training.recipe import TrainerSettings

Validation = Callable[[], tuple[Tensor, dict[str, float]]]
"""Gives the ranks and the metrics."""

IN_MEMORY = "sessgnn-checkpoint"
"""The path under which Lightning saves to, and restores from, ``Checkpoint.trainer``."""


class TrainerState(TorchCheckpointIO):
    """Keeps Lightning's checkpoint out of a pickle. Other paths are a ``ModelCheckpoint``'s."""

    def __init__(self, state: Checkpoint) -> None:
        self.state = state

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *args: Any, **kw: Any) -> None:
        if str(path) != IN_MEMORY:
            return super().save_checkpoint(checkpoint, path, *args, **kw)
        # It is taken between epochs, where the history says all that the loops would.
        self.state.trainer = {key: value for key, value in checkpoint.items() if key != "loops"}

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if str(path) != IN_MEMORY:
            return super().load_checkpoint(path, *args, **kwargs)
        return self.state.trainer


class EpochKeeper(Callback):
    """Records each epoch in ``state``, saves that to ``path``, and then tells the ``listeners``.
    Given ``validate``, it also keeps the best weights and stops early.

    An epoch is saved as the next begins, once every callback and scheduler has seen its end.
    """

    def __init__(
        self,
        state: Checkpoint,
        path: Path | None,
        validate: Validation | None,
        settings: TrainerSettings,
        listeners: Sequence[Callable[[Epoch], None]],
    ) -> None:
        self.state = state
        self.path = path
        self.validate = validate
        self.settings = settings
        self.listeners = list(listeners)
        self._unsaved: Epoch | None = None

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
        ranks, valid = self.validate() if self.validate else (None, {})
        number = len(self.state.history) + 1
        self._unsaved = Epoch(number, terms, examples, seconds, valid, perf_counter() - started)
        self.state.history.append(self._unsaved)
        if self.chosen is self._unsaved:
            self.state.best_ranks = ranks
        return self._unsaved

    def finish(self, network: Module, writes: bool) -> None:
        """Without validation it keeps the final weights, which a callback may have averaged."""
        if self.validate is None:
            self.state.best = state_of(network)
        self.state.trainer, self.state.is_finished = {}, True
        self.save(writes)

    def save(self, writes: bool) -> None:
        if self.path is not None and writes:
            self.state.save(self.path)
        if self._unsaved is not None:
            for listener in self.listeners:
                listener(self._unsaved)
        self._unsaved = None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save_between_epochs(trainer)
        cast(NextItemModule, pl_module).start_epoch()
        self._started = perf_counter()

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *args: Any, **kw: Any) -> None:
        if trainer.global_step >= pl_module.total_steps:
            trainer.should_stop = True  # Only this makes Lightning validate inside an epoch.

    def on_validation_batch_start(self, trainer: Trainer, module: Any, *args: Any) -> None:
        latest = self._end_epoch(trainer, module)
        if self.chosen is latest:
            self.state.best = state_of(module.model)
        trainer.should_stop |= self.is_out_of_patience

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.validate is None:
            self._end_epoch(trainer, cast(NextItemModule, pl_module))

    def _end_epoch(self, trainer: Trainer, module: NextItemModule) -> Epoch:
        terms, examples = module.end_epoch()  # Before the clock is read, as it waits for a GPU.
        latest = self.record(terms, examples, perf_counter() - self._started)
        metrics = {f"train/{name}": value for name, value in latest.train.items()}
        metrics |= {f"valid/{name}": value for name, value in latest.valid.items()}
        if latest.valid:
            monitored = latest.valid[self.settings.monitor]
            metrics |= {MONITOR: monitored, SHORTFALL: 1 - monitored}
        trainer.callback_metrics.update({key: torch.tensor(v) for key, v in metrics.items()})
        return latest

    def _save_between_epochs(self, trainer: Trainer) -> None:
        if self._unsaved is not None:
            if self.path is not None:
                trainer.save_checkpoint(IN_MEMORY)
            self.save(trainer.is_global_zero)
