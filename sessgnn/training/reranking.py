"""The stages that give a fitted model its ranker.

A model has memorised the targets of its own training sessions, so they cannot show how far to trust
it. A second one is therefore fitted without the latest sessions. The ranker learns from how that
one does on them, and then serves the first.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, cast

import torch

from sessgnn.data import ClickLog, Examples
from sessgnn.data.examples import UNKNOWN
from sessgnn.errors import SessgnnError
from sessgnn.info import DatasetInfo
from sessgnn.models import Reranked
from sessgnn.models.rerank.scorer import RerankingScorer
from sessgnn.models.rerank.signal import NONE
from sessgnn.models.state import Tensors, state_of
from sessgnn.runs import stage_checkpoints
from sessgnn.training.checkpoint import Checkpoint
from sessgnn.training.fit import Fitted, tell, validation
from sessgnn.training.prior import Prior
from sessgnn.training.processes import World
from sessgnn.training.ranker_fitting import CandidateLists, fit_ranker
from sessgnn.training.recipe import Recipe

_HELD_SHARE, _SMALL_LOG_SHARE = 0.1, 0.3
_ENOUGH_EXAMPLES, _MAX_EXAMPLES = 5000, 80_000
_UNKNOWN_CLICKS_RATE = 0.1


@dataclass(frozen=True)
class RankerStages:
    """``fit_again`` repeats a fit on another log, with a checkpoint. Both go on from ``prior``."""

    recipe: Recipe
    fit_again: Callable[[Fitted, ClickLog, Path | None], Fitted]
    prior: Prior | None

    def complete(self, fitted: Fitted, log: ClickLog, checkpoint: Path | None) -> Fitted:
        """``fitted``, with its ranker in place and validated anew. The stages keep their own
        checkpoints beside ``checkpoint``."""
        model, world = fitted.model, World.under_torchrun() or World()
        if not isinstance(model, Reranked):
            return fitted
        if model.is_learned and bool(model.excludes_seen) == self.recipe.protocol.exclude_seen:
            return fitted  # It came with init=.
        of_model, of_ranker = stage_checkpoints(checkpoint) if checkpoint else (None, None)
        state = Checkpoint.load(of_ranker, log.identity)
        log = log.hold_out(self.recipe.protocol.valid_fraction)
        if not state.is_finished:
            state.best, state.trainer = self._learn(fitted, log, of_model, world)
            state.is_finished = True
            if of_ranker is not None and world.rank == 0:
                state.save(of_ranker)
        record = state.trainer
        model.ranker.load_state_dict(state.best)
        model.start_ranking(record["fallback"] is None, self.recipe.protocol.exclude_seen)

        fitted = replace(fitted, rerank=record)
        if validate := validation(model, log, fitted.info, self.recipe, World()):
            ranks, valid = validate()
            return replace(fitted, chosen=replace(fitted.chosen, valid=valid), valid_ranks=ranks)
        return fitted

    def _learn(
        self, fitted: Fitted, log: ClickLog, checkpoint: Path | None, world: World
    ) -> tuple[Tensors, dict[str, Any]]:
        """The ranker's weights, and a record of how it came by them."""
        recipe, inner = self.recipe, self._split(log, fitted)
        model, info, seconds = cast(Reranked, fitted.model), fitted.info, 0.0
        examples = log.examples("train", info).select(slice(0))
        if inner is not None:
            tell(recipe, world, "Fitting again without the latest sessions, for the ranker.")
            early = self.fit_again(fitted, inner, checkpoint)
            model, info, seconds = cast(Reranked, early.model), early.info, early.train_seconds
            examples = recipe.evaluator.examples(inner, "test", info).select(slice(_MAX_EXAMPLES))

        started = perf_counter()
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(recipe.seed)
            model.ranker.reset_parameters()
            model.start_ranking(False, recipe.protocol.exclude_seen)
            lists = _candidate_lists(model, examples, info)
            # If no list holds its target, few items recur, and only repeats can tell anything.
            names = model.part_names
            preferred = names.index("repeats") if "repeats" in names else 0
            part = fit_ranker(model.ranker, lists, preferred)
        return state_of(model.ranker), {
            "held_out_examples": len(examples),
            "with_target_among_candidates": len(lists),
            "fallback": None if part is None else names[part],
            "seconds": seconds + perf_counter() - started,
        }

    def _split(self, log: ClickLog, fitted: Fitted) -> ClickLog | None:
        count = fitted.train_examples
        wanted = max(_HELD_SHARE * count, min(_SMALL_LOG_SHARE * count, _ENOUGH_EXAMPLES))
        inner = log.testing_on_latest(max(int(min(wanted, _MAX_EXAMPLES)), 1))
        if inner is None or self.prior is None:
            return inner
        try:
            inner = self.prior.adapt(inner)
        except SessgnnError:
            inner = None
        if inner is None or not (inner.clicks["split"] == "test").any():
            raise SessgnnError(
                "The model in init= has no ranker to carry on, and has met the latest training "
                "sessions, from which one would learn. Give newer clicks, or train without init=."
            )
        return inner


def _candidate_lists(model: Reranked, examples: Examples, info: DatasetInfo) -> CandidateLists:
    examples = examples.select((examples.target != UNKNOWN) & (examples.end > examples.start))
    scorer, shape = RerankingScorer(model), (len(examples), min(model.candidates, info.num_items))
    all_of = CandidateLists(
        torch.empty(*shape, sum(model.ranker.widths), dtype=torch.half),
        torch.empty(shape, dtype=torch.bool),
        torch.empty(len(examples), dtype=torch.long),
    )
    count, limit = 0, torch.finfo(torch.half).max
    for start in range(0, len(examples), 512):
        sessions = examples.select(slice(start, start + 512)).to_data()
        target = sessions.pop("y")
        # A caller may leave the click features out, so some sessions here do.
        is_unknown = torch.rand(len(target)) < _UNKNOWN_CLICKS_RATE
        for name in (name for name in info.click_features if name in sessions):
            sessions[name][is_unknown.repeat_interleave(sessions.length)] = -1
        found = scorer.candidates(sessions)
        if not found.features.isfinite().all():
            raise SessgnnError("The model or a signal of 'rerank' gave NaN or infinite features.")
        row, column = (found.items == target.unsqueeze(1)).nonzero(as_tuple=True)
        here = slice(count, count := count + len(row))
        all_of.features[here] = found.features[row].clamp_(-limit, limit)
        all_of.is_padding[here], all_of.target[here] = found.items[row] == NONE, column
    return all_of[:count]
