from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.compute import catalogue_chunks
from sessgnn.data.examples import UNKNOWN, Examples
from sessgnn.evaluation.top import RunningTop, refuse_nan
from sessgnn.gains import CUTOFFS
from sessgnn.models import BatchScores

MISS = torch.iinfo(torch.int32).max
"""The rank of a target outside the catalogue: a miss at every cut-off."""


def rank_examples(
    scorer: Callable[[Data], BatchScores],
    examples: Examples,
    popularity: Tensor,
    batch_size: int = 512,
    listed: Tensor | None = None,
) -> Tensor:
    """Each example's rank of its target in the whole catalogue. Ties count against the target.

    An example with no known click in its history is ranked by ``popularity``. Given the mask
    ``listed [N]``, it also marks there the items in the top 20 of any example that the model ranks.
    """
    ranks = torch.full((len(examples),), MISS)
    rankable = examples.target != UNKNOWN
    has_history = examples.end > examples.start

    cold = rankable & ~has_history
    less_popular = torch.searchsorted(popularity.sort().values, popularity[examples.target[cold]])
    ranks[cold] = popularity.numel() - less_popular

    warm = (rankable & has_history).nonzero().squeeze(1)
    for start in range(0, warm.numel(), batch_size):
        rows = warm[start : start + batch_size]
        sessions = examples.select(rows).to_data()
        target = sessions.pop("y")  # No model may see it.
        top = None if listed is None else RunningTop(max(CUTOFFS))
        ranks[rows] = rank_targets(scorer(sessions), target, popularity.numel(), top).cpu()
        if listed is not None and top is not None:
            listed[top.result()[1].cpu()] = True
    return ranks


def rank_targets(
    scores: BatchScores, target: Tensor, num_items: int, top: RunningTop | None = None
) -> Tensor:
    """``[B]`` How many items score at or above each row's target, itself included. The same
    pass feeds ``top``."""
    threshold = scores(target).diagonal().clone()
    target = target.to(threshold.device)
    ranks, own = _count_at_or_above(scores, threshold, target, num_items, top)
    # A product of another shape may round differently, and that must not decide a tie.
    if not torch.equal(own, threshold):
        ranks, _ = _count_at_or_above(scores, own, target, num_items, None)
    return ranks


def _count_at_or_above(
    scores: BatchScores, threshold: Tensor, target: Tensor, num_items: int, top: RunningTop | None
) -> tuple[Tensor, Tensor]:
    """Also returns each target's score as it stood among the others."""
    counts = torch.zeros_like(target)
    own = torch.zeros_like(threshold)
    checksum = threshold.new_zeros(())
    for chunk in catalogue_chunks(num_items, 2 * target.numel(), target.device):
        block = scores(chunk)
        checksum += block.sum()
        if top is not None:
            top.add(block, chunk.start)
        column = (target - chunk.start).clamp(0, block.size(1) - 1)
        own = block.gather(1, column.unsqueeze(1)).squeeze(1).where(target >= chunk.start, own)
        # In place, as a float: summing a mask of bools is several times slower.
        counts += block.ge_(threshold.unsqueeze(1)).sum(1).long()
    refuse_nan(checksum)
    return counts, own
