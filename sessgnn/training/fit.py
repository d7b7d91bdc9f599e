import logging
import math
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

import torch
import torch.distributed as dist
from lightning import Callback, Trainer
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor

from sessgnn.data import ClickLog, Examples, SessionLoader
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import rank_examples, scorer_for
from sessgnn.losses import SampledSoftmaxLoss
from sessgnn.models import Model, build_model, network_of
from sessgnn.training.capacity import check_capacity
from sessgnn.training.checkpoint import Checkpoint, Epoch
from sessgnn.training.epochs import EpochKeeper
from sessgnn.training.module import NextItemModule
from sessgnn.training.processes import Place, joined
from sessgnn.training.progress import RunProgress
from sessgnn.training.recipe import Recipe


@dataclass(frozen=True)
class Fitted:
    """A trained model, with the weights and the validation ranks of the epoch ``chosen``."""

    model: Model
    item_ids: list[str]
    popularity: Tensor
    batch_size: int
    loss: str | None
    history: list[Epoch]
    chosen: Epoch
    valid_ranks: Tensor | None

    @property
    def train_seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.history)

    @property
    def examples_per_second(self) -> float:
        return sum(epoch.examples for epoch in self.history) / self.train_seconds


def fit(
    recipe: Recipe,
    log: ClickLog,
    checkpoint: Path | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Fitted:
    """Trains a model on the training sessions of ``log``. Never reads its test sessions.

    Args:
        recipe: How to train.
        log: What to train on.
        checkpoint: A file that is written after each epoch, and continued from if it exists.
        on_epoch: Called for each epoch, those of the checkpoint first.
    """
    with joined(recipe.trainer.devices, partial(_fit, recipe, log, checkpoint, None)) as place:
        return _fit(recipe, log, checkpoint, on_epoch, place)


def _fit(
    recipe: Recipe,
    log: ClickLog,
    checkpoint: Path | None,
    on_epoch: Callable[[Epoch], None] | None,
    place: Place,
) -> Fitted:
    state = Checkpoint.load(checkpoint, log.fingerprint)
    log = log.hold_out(recipe.protocol.valid_fraction)
    item_ids, popularity = log.popularity()
    sessions = log.sessions("train", item_ids)
    train = Examples.from_sessions(sessions.clicks, sessions.length, log.min_prefix)
    if len(train) == 0:
        raise SessgnnError(f"No training session has more than {log.min_prefix} click(s).")
    objective, batch_size = recipe.build_objective(len(item_ids)), recipe.batch_size_for(len(train))
    check_capacity(recipe, objective, len(item_ids), batch_size)

    torch.manual_seed(recipe.seed)
    model, started = build_model(recipe.model, len(item_ids)), perf_counter()
    model.observe(sessions)
    counting_seconds = perf_counter() - started

    validate = None
    if recipe.protocol.valid_fraction:
        valid = log.examples("valid", item_ids)
        limit = math.ceil(recipe.protocol.max_valid_scores / len(item_ids))
        if len(valid) > limit:
            _tell(recipe, place, f"Validating on the first {limit:,} of {len(valid):,} examples.")
            valid = valid.select(torch.arange(limit))
        validate = partial(_rank, model, valid, popularity, recipe, place)
    keeper = EpochKeeper(state, checkpoint, validate, recipe.trainer, on_epoch)
    if on_epoch:
        for epoch in state.history:
            on_epoch(epoch)

    network, loss = network_of(model), None
    if network is None:
        keeper.record({}, len(train), counting_seconds)
    else:
        loss = type(objective.main).__name__
        if isinstance(objective.main, SampledSoftmaxLoss):
            objective.main.observe(popularity)
            _tell(recipe, place, f"{len(item_ids):,} items: each step scores a sample of them.")
        if state.history:
            network.load_state_dict(state.weights)
            _tell(recipe, place, f"Continuing after epoch {len(state.history)}.")
        shuffle, part = recipe.trainer.shuffle, (place.rank, place.size)
        loader = SessionLoader(train, batch_size, None, shuffle, recipe.seed, part)
        loader.epoch = len(state.history)
        _train(
            NextItemModule(network, objective, recipe, state, len(loader)), loader, keeper, place
        )
        network.zero_grad()
        network.load_state_dict(state.best)
        network.to(recipe.device)
    return Fitted(
        model.eval(),
        item_ids,
        popularity,
        batch_size,
        loss,
        state.history,
        keeper.chosen,
        state.best_ranks,
    )


def _tell(recipe: Recipe, place: Place, message: str) -> None:
    if recipe.trainer.progress and place.rank == 0:
        print(message, file=sys.stderr)


def _rank(
    model: Model, examples: Examples, popularity: Tensor, recipe: Recipe, place: Place
) -> Tensor:
    """Each process ranks its own part, and all get the whole."""
    own = torch.arange(place.rank, len(examples), place.size)
    ranks = torch.zeros(len(examples), dtype=torch.long)
    scorer = scorer_for(model)
    ranks[own] = rank_examples(scorer, examples.select(own), popularity, recipe.eval_batch_size)
    if place.size > 1:
        ranks = ranks.to(scorer.device)
        dist.all_reduce(ranks)
    return ranks.cpu()


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its banners and tips would repeat, for every job, what the run reports itself."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*LeafSpec.*", module="lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@_quiet_lightning()
def _train(
    module: NextItemModule, loader: SessionLoader, keeper: EpochKeeper, place: Place
) -> None:
    recipe, steps = module.recipe, module.total_steps - module.first_step
    if steps == 0 or keeper.is_out_of_patience:
        return
    callbacks: list[Callback] = [keeper]
    if recipe.trainer.progress and place.rank == 0:
        callbacks.append(RunProgress(keeper.state.history, steps))
    trainer = Trainer(
        accelerator=recipe.device.type,
        precision="bf16-mixed" if recipe.uses_bf16 else "32-true",
        max_epochs=-1,
        max_steps=steps,
        callbacks=callbacks,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
        **place.trainer_options(),
    )
    try:
        trainer.fit(module, loader)
    except SIGTERMException:  # Lightning would exit with status 0, as if the run had finished.
        raise SystemExit(128 + signal.SIGTERM) from None
