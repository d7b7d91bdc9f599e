import math
import sys
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
import torch.distributed as dist
from lightning import Callback
from lightning.pytorch.loggers import Logger
from torch import Tensor
from torch.nn.parameter import is_lazy

from sessgnn.data import ClickLog, Examples
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import Ranking
from sessgnn.info import DatasetInfo
from sessgnn.losses import Objective
from sessgnn.models import Model, Reranked, build_model
from sessgnn.models.checks import check_independence, check_reloading, check_signals
from sessgnn.models.registry import is_packaged
from sessgnn.models.state import restore
from sessgnn.training.batching import training_loader
from sessgnn.training.capacity import check_capacity
from sessgnn.training.checkpoint import Checkpoint, Epoch
from sessgnn.training.epochs import EpochKeeper, Validation
from sessgnn.training.loop import run_epochs
from sessgnn.training.module import NextItemModule, seed_all
from sessgnn.training.pretraining import pretraining_part
from sessgnn.training.prior import Prior
from sessgnn.training.processes import World, joined
from sessgnn.training.recipe import Recipe
from sessgnn.transforms import SessionData


@dataclass(frozen=True)
class Fitted:
    """A trained model, with the weights and the validation ranks of the epoch ``chosen``.
    ``rerank`` records how its ranker was learned, if this run did that."""

    model: Model
    info: DatasetInfo
    batch_size: int
    loss: str | None
    history: list[Epoch]
    chosen: Epoch
    valid_ranks: Tensor | None
    train_examples: int
    rerank: dict[str, Any] | None = None

    @property
    def train_seconds(self) -> float:
        of_ranker = self.rerank["seconds"] if self.rerank else 0.0
        return sum(epoch.seconds for epoch in self.history) + of_ranker

    @property
    def examples_per_second(self) -> float:
        return sum(e.examples for e in self.history) / sum(e.seconds for e in self.history)


def fit(
    recipe: Recipe,
    log: ClickLog,
    checkpoint: Path | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
    callbacks: Sequence[Callback] = (),
    logger: Logger | None = None,
    prior: Prior | None = None,
) -> Fitted:
    """Trains a model on the training sessions of ``log``. Never reads its test sessions.

    Args:
        recipe: How to train.
        log: What to train on.
        checkpoint: A file that is written after each epoch, and continued from if it exists.
        on_epoch: Called for each epoch, those of the checkpoint first.
        callbacks: Lightning's, after those of the recipe.
        logger: Where callbacks log.
        prior: A model to go on from, to which ``log`` is adapted.
    """
    work = partial(_fit, recipe, log, checkpoint, list(callbacks), prior)
    with joined(recipe.trainer.devices, work) as world:
        return work(world, [on_epoch] if on_epoch else [], logger)


def _fit(
    recipe: Recipe,
    log: ClickLog,
    checkpoint: Path | None,
    callbacks: list[Callback],
    prior: Prior | None,
    world: World,
    listeners: Sequence[Callable[[Epoch], None]] = (),
    logger: Logger | None = None,
) -> Fitted:
    state = Checkpoint.load(checkpoint, log.identity)
    log = log.hold_out(recipe.protocol.valid_fraction)
    info = log.info() if prior is None else prior.info_of(log)
    sessions = log.sessions("train", info)
    train = log.examples_of("train", sessions)
    if len(train) == 0:
        raise SessgnnError(f"No training session has more than {log.min_prefix} click(s).")
    # An update does better in fewer, larger steps.
    batch_size = recipe.batch_size_for(len(train) * (1 if prior is None else 4))

    if not is_packaged(recipe.model):
        _check_own_model(recipe, info, sessions, train, will_save=checkpoint is not None)
    model, objective = _build(recipe, info, batch_size)
    started = perf_counter()
    model.observe(sessions) if prior is None else prior.start(model, info, log, sessions)
    observing_seconds = perf_counter() - started
    if any(map(is_lazy, model.parameters())):  # A first batch gives them their shapes.
        model.scorer()(_probe(train))

    validate = validation(model, log, info, recipe, world)
    keeper = EpochKeeper(state, checkpoint, validate, recipe.trainer, listeners)
    for listener in listeners:
        for epoch in state.history:
            listener(epoch)

    network = model.trainable()
    if network is None or objective is None:
        keeper.record({}, len(train), observing_seconds)
        keeper.save(writes=False)
    else:
        if recipe.pretrain and prior is None:
            start = pretraining_part(recipe.pretrain).build(num_items=info.num_items, info=info)
            start(network, sessions)
        if objective.samples:
            tell(recipe, world, f"{info.num_items:,} items: each step scores a sample of them.")
        if state.history:
            tell(recipe, world, f"Continuing after epoch {len(state.history)}.")
        data = (train, sessions, info.num_items, batch_size)
        loader = training_loader(recipe, network, objective, *data)
        module = NextItemModule(network, objective, recipe, info.num_items, len(loader))
        if prior is not None:
            module.anchor = prior.anchor(module.item_tables(), info, log)
        run_epochs(module, loader, keeper, world, [*recipe.build_callbacks(), *callbacks], logger)
        network.zero_grad()
        restore(network.cpu(), state.best)
        network.to(recipe.device)
    loss = None if objective is None else type(objective.main).__name__
    epochs = (state.history, keeper.chosen, state.best_ranks)
    return Fitted(model.eval(), info, batch_size, loss, *epochs, len(train))


def _check_own_model(
    recipe: Recipe, info: DatasetInfo, sessions: SessionData, train: Examples, will_save: bool
) -> None:
    """Now, and not after hours of training; and on a copy, as scoring may fill its caches."""
    seed_all(recipe.seed)
    model = build_model(recipe.model, info)
    model.observe(copy(sessions))
    check_independence(model, info, _probe(train))
    if isinstance(model, Reranked):
        check_signals(model, _probe(train))
        model.start_ranking(is_learned=False, excludes_seen=False)
    if will_save:
        check_reloading(model, recipe.model, info, _probe(train))


def _probe(train: Examples) -> SessionData:
    """Histories of many lengths, in no order, and some that follow each other in a session."""
    by_length = (train.end - train.start).argsort(stable=True)
    spread = by_length[(torch.tensor([0.5, 0, 0.99, 0.3, 0.8]) * (len(train) - 1)).long()]
    has_next = torch.cat([train.start.diff() == 0, torch.tensor([False])])
    pair = (has_next.int().argmax() + torch.arange(2)).clamp(max=len(train) - 1)
    sessions = train.select(torch.cat([spread, (spread[2:3] - 1).clamp(min=0), pair])).to_data()
    del sessions.y
    return sessions


def _build(recipe: Recipe, info: DatasetInfo, batch_size: int) -> tuple[Model, Objective | None]:
    if recipe.is_packaged:  # Measured before any memory is taken.
        with torch.device("meta"):
            check_capacity(recipe, *recipe.build(info), info.num_items, batch_size)
    seed_all(recipe.seed)
    model, objective = recipe.build(info)
    check_capacity(recipe, model, objective, info.num_items, batch_size)
    return model, objective


def validation(
    model: Model, log: ClickLog, info: DatasetInfo, recipe: Recipe, world: World
) -> Validation | None:
    if not recipe.protocol.valid_fraction:
        return None
    valid = recipe.evaluator.examples(log, "valid", info)
    if len(valid) == 0:
        raise SessgnnError(
            "The validation sessions give no example. Raise protocol.valid_fraction, or use "
            "protocol=full."
        )
    limit = math.ceil(recipe.protocol.max_valid_scores / info.num_items)
    if len(valid) > limit:
        tell(recipe, world, f"Validating on the first {limit:,} of {len(valid):,} examples.")
        valid = valid.select(torch.arange(limit))
    return partial(_validate, model, valid, info, recipe, world)


def tell(recipe: Recipe, world: World, message: str) -> None:
    if recipe.trainer.progress and world.rank == 0:
        print(message, file=sys.stderr)


def _validate(
    model: Model, examples: Examples, info: DatasetInfo, recipe: Recipe, world: World
) -> tuple[Tensor, dict[str, float]]:
    """Each process ranks its own part, and all get the whole."""
    own = torch.arange(len(examples))[world.rank :: world.size]
    scorer, evaluator = model.scorer(), recipe.evaluator
    ranking = evaluator.rank(scorer, examples.select(own), info)
    if world.size > 1:
        whole = ranking.ranks.new_zeros(len(examples), 1 + ranking.top.size(1))
        whole[own] = torch.column_stack([ranking.ranks, ranking.top])
        dist.all_reduce(whole := whole.to(scorer.device))
        ranking = Ranking(whole[:, 0].cpu().contiguous(), examples.target, whole[:, 1:].int().cpu())
    return ranking.ranks, evaluator.metrics(ranking, info)
