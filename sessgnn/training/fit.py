import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor

from sessgnn.data import ClickLog, SessionLoader
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import ModelScorer, rank_examples, ranking_metrics
from sessgnn.models import SessionModel, build_model
from sessgnn.training.epochs import Epoch, EpochKeeper
from sessgnn.training.module import NextItemModule
from sessgnn.training.progress import RunProgress
from sessgnn.training.recipe import Recipe


@dataclass(frozen=True)
class Fitted:
    """A trained model, with the weights of the epoch ``chosen``."""

    model: SessionModel
    item_ids: list[str]
    popularity: Tensor
    batch_size: int
    history: list[Epoch]
    chosen: Epoch

    @property
    def train_seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.history)

    @property
    def examples_per_second(self) -> float:
        return sum(epoch.examples for epoch in self.history) / self.train_seconds


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its banners and tips would repeat, for every job, what the run reports itself."""
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*LeafSpec.*", module="lightning")
            yield
    finally:
        logger.setLevel(level)


@_quiet_lightning()
def fit(recipe: Recipe, log: ClickLog) -> Fitted:
    """Trains a new model on the training sessions of ``log``. Never reads its test sessions."""
    log = log.hold_out(recipe.protocol.valid_fraction)
    item_ids, popularity = log.popularity()
    train, valid = log.examples("train", item_ids), log.examples("valid", item_ids)
    if len(train) == 0:
        raise SessgnnError(f"No training session has more than {log.min_prefix} click(s).")

    torch.manual_seed(recipe.seed)
    model = build_model(recipe.model, len(item_ids))
    model.observe(log.sessions("train", item_ids))
    settings, batch_size = recipe.trainer, recipe.batch_size_for(len(train))
    loader = SessionLoader(train, batch_size, model.transform, settings.shuffle, recipe.seed)

    def validate() -> dict[str, float]:
        ranks = rank_examples(ModelScorer(model), valid, popularity, recipe.eval_batch_size)
        return ranking_metrics(ranks)

    keeper = EpochKeeper(
        validate if recipe.protocol.valid_fraction else None, settings.monitor, settings.patience
    )
    callbacks: list[Callback] = [keeper]
    if settings.progress:
        callbacks.append(RunProgress(keeper.history))
    trainer = Trainer(
        accelerator=recipe.device.type,
        devices=1,
        precision="bf16-mixed" if recipe.uses_bf16 else "32-true",
        max_epochs=settings.max_epochs,
        max_steps=settings.max_steps or -1,
        callbacks=callbacks,
        # One process, even inside a Slurm or MPI job.
        plugins=[LightningEnvironment()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    module = NextItemModule(model, recipe.build_objective(), recipe.optimizer, len(loader))
    try:
        trainer.fit(module, loader)
    except SIGTERMException:  # Lightning would exit with status 0, as if the run had finished.
        raise SystemExit(128 + signal.SIGTERM) from None
    model.zero_grad()
    return Fitted(
        model.to(recipe.device).eval(),
        item_ids,
        popularity,
        batch_size,
        keeper.history,
        keeper.chosen,
    )
