"""Hands a run to Lightning's ``Trainer``."""

import logging
import os
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint as CheckpointCallback
from lightning.pytorch.loggers.logger import DummyLogger, Logger
from lightning.pytorch.utilities.exceptions import SIGTERMException

from sessgnn.data import SessionLoader
from sessgnn.errors import SessgnnError
from sessgnn.training.epochs import IN_MEMORY, EpochKeeper, TrainerState
from sessgnn.training.module import NextItemModule
from sessgnn.training.processes import World
from sessgnn.training.progress import RunProgress

_STEPS_BETWEEN_LOGS = 50
_NOT_THE_USERS_CONCERN = (
    ".*LeafSpec.*",
    ".*defined a `validation_step` but have no",
    "GPU available but not used",  # Said of every Mac's, which no option here selects.
)


class _KeepSigterm(Callback):
    """Puts back the handler that Lightning replaces. A run can be killed at any moment; Lightning's
    would wait for other processes, and end a job that submitit means to queue again."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        if self.handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)


@contextmanager
def _outside_slurm() -> Iterator[None]:
    """Under Slurm, Lightning would load any ``hpc_ckpt_N.ckpt`` that it finds."""
    tasks = os.environ.pop("SLURM_NTASKS", None)
    try:
        yield
    finally:
        if tasks is not None:
            os.environ["SLURM_NTASKS"] = tasks


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its banners and tips would repeat, for every job, what the run reports itself."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            for message in _NOT_THE_USERS_CONCERN:
                warnings.filterwarnings("ignore", message=message, module="lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@_quiet_lightning()
@_outside_slurm()
def run_epochs(
    module: NextItemModule,
    loader: SessionLoader,
    keeper: EpochKeeper,
    world: World,
    callbacks: Sequence[Callback],
    logger: Logger | None,
) -> None:
    """From where ``keeper.state`` left off. ``logger`` is for the user's ``callbacks`` alone."""
    recipe, settings, state = module.recipe, module.recipe.trainer, keeper.state
    loader.epoch = epochs_done = len(state.history)
    steps_done = epochs_done * module.steps_per_epoch
    if state.is_finished or steps_done >= module.total_steps or keeper.is_out_of_patience:
        return
    for callback in callbacks:
        if not isinstance(callback, Callback):
            raise SessgnnError(f"{callback!r} in 'callbacks' is no lightning.Callback.")
    own: list[Callback] = [keeper, _KeepSigterm()]
    if settings.progress and world.rank == 0:
        own.append(progress := RunProgress(module.total_steps))
        keeper.listeners.append(progress.show)

    options = world.trainer_options()
    trainer = Trainer(
        accelerator=recipe.device.type,
        precision="bf16-mixed" if recipe.uses_bf16 else "32-true",
        max_epochs=settings.max_epochs,
        max_steps=module.total_steps,
        accumulate_grad_batches=settings.accumulate_grad_batches,
        gradient_clip_val=settings.gradient_clip_val,
        gradient_clip_algorithm=settings.gradient_clip_algorithm,
        callbacks=[*own, *callbacks],
        logger=(logger or DummyLogger()) if callbacks else False,
        log_every_n_steps=min(_STEPS_BETWEEN_LOGS, len(loader)),
        default_root_dir=None if keeper.path is None else keeper.path.parent,
        enable_checkpointing=any(isinstance(c, CheckpointCallback) for c in callbacks),
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
        num_sanity_val_steps=0,
        inference_mode=False,  # A model may keep what it computes in validation.
        plugins=[TrainerState(state), *options.pop("plugins", [])],
        **options,
    )
    epochs: Any = trainer.fit_loop.epoch_progress.current
    epochs.processed = epochs.completed = epochs_done
    steps = trainer.fit_loop.epoch_loop.automatic_optimization.optim_progress.optimizer.step
    steps.total.completed = steps_done
    try:
        validation = None if keeper.validate is None else range(1)
        trainer.fit(module, loader, validation, ckpt_path=IN_MEMORY if epochs_done else None)
    except SIGTERMException:  # Lightning would exit with status 0, as if the run had finished.
        raise SystemExit(128 + signal.SIGTERM) from None
    keeper.finish(module.model.to(recipe.device), world.rank == 0)
