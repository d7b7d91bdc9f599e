from datetime import timedelta
from time import perf_counter
from typing import Any

from lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from sessgnn.training.checkpoint import Epoch


class RunProgress(Callback):
    """One bar for the whole run, with the time left, and a line for each epoch. Uses stderr.

    Lightning's own bars know only the current epoch's time.
    """

    def __init__(self, total_steps: int) -> None:
        self._total = total_steps
        console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        self._bar = Progress(
            TextColumn("Epoch {task.fields[epoch]}"),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[left]} left"),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._task = self._bar.add_task("", total=self._total, epoch=1, left="?")
        self._trainer, self._first_step, self._started = (
            trainer,
            trainer.global_step,
            perf_counter(),
        )
        self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, *args: Any, **kwargs: Any) -> None:
        epoch, left = trainer.current_epoch + 1, self._time_left(trainer)
        self._bar.update(self._task, completed=trainer.global_step, epoch=epoch, left=left)

    def show(self, epoch: Epoch) -> None:
        trainer = self._trainer
        parts = [
            *(f"{name} {value:.4f}" for name, value in epoch.train.items()),
            f"{epoch.examples / epoch.seconds:,.0f} examples/s",
        ]
        if epoch.valid:
            hit_rate, mrr = (100 * epoch.valid[name] for name in ("hr@20", "mrr@20"))
            parts.append(f"valid HR@20 {hit_rate:.2f}, MRR@20 {mrr:.2f}")
        is_early = trainer.should_stop and trainer.global_step < self._total
        parts.append("stopping early" if is_early else f"{self._time_left(trainer)} left")
        self._bar.console.print(f"Epoch {epoch.epoch}: " + ", ".join(parts))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.stop()

    def on_exception(self, *args: Any, **kwargs: Any) -> None:
        self._bar.stop()

    def _time_left(self, trainer: Trainer) -> timedelta:
        per_step = (perf_counter() - self._started) / max(trainer.global_step - self._first_step, 1)
        return timedelta(seconds=round(per_step * (self._total - trainer.global_step)))
