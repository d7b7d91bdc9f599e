"""From a batch's candidates to one order of the whole catalogue."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sessgnn.models.rerank.ranker import Ranker
from sessgnn.models.rerank.signal import NONE
from sessgnn.models.scoring import BatchScores

_MARGIN = 0.1


@dataclass(frozen=True)
class Candidates:
    """A batch's candidates, described.

    Attributes:
        items: ``[B, C]`` Padded with -1. Those that only a narrow filter adds come last.
        features: ``[B, C, F]`` What the parts say of them.
        is_usual: ``[B, C]`` Whether it is a candidate without a filter.
        base: The scores of the base model.
        highest: ``[B, 1]`` The highest of those.
    """

    items: Tensor
    features: Tensor
    is_usual: Tensor
    base: BatchScores
    highest: Tensor


class NewOrder:
    """``BatchScores``. A usual candidate's is its log-probability among those. Below them all
    come any that a narrow filter adds, and then the rest, in the order of the base model."""

    def __init__(self, candidates: Candidates, ranker: Ranker) -> None:
        self.candidates, self.ranker = candidates, ranker
        scores, is_usual = ranker(candidates.features), candidates.is_usual
        is_padding = candidates.items == NONE
        self.total = scores.masked_fill(~is_usual, -torch.inf).logsumexp(1, keepdim=True)
        lowest = scores.masked_fill(~is_usual, torch.inf).amin(1, keepdim=True)
        of_added = scores.masked_fill(is_usual | is_padding, -torch.inf).amax(1, keepdim=True)
        self.lowered = (of_added - lowest + _MARGIN).clamp(min=0) * ~is_usual
        self.scores = (scores - self.total - self.lowered).masked_fill(is_padding, 0)
        self.shift = self.scores.amin(1, keepdim=True) - _MARGIN - candidates.highest

    def __call__(self, which: slice | Tensor) -> Tensor:
        block, items = self.candidates.base(which), self.candidates.items
        block += self.shift.to(block)
        if isinstance(which, slice):
            column = items - (which.start or 0)
            row, slot = ((column >= 0) & (column < block.size(1))).nonzero(as_tuple=True)
            column = column[row, slot]
        else:
            slot = self._slots(which.cpu().expand(len(items), -1))
            row, column = (slot != NONE).nonzero(as_tuple=True)
            slot = slot[row, column]
        block[row, column] = self.scores[row, slot].to(block)
        return block

    @torch.no_grad()
    def explain(self, items: Tensor, scores: Tensor) -> Tensor:
        """``[B, K, 1 + parts]`` Splits the ``scores`` of ``items [B, K]`` into that of a candidate
        with the session's median features, and what each part adds. For an item that is no
        candidate, the base model adds all."""
        features, slot = self.candidates.features, self._slots(items)
        usual = features.masked_fill(~self.candidates.is_usual.unsqueeze(2), torch.nan)
        median = usual.nanmedian(1, keepdim=True).values
        typical = self.ranker(median) - self.total
        row, column = (slot != NONE).nonzero(as_tuple=True)
        parts = torch.zeros(*items.shape, 1 + len(self.ranker.widths))
        parts[..., 0], parts[..., 1] = typical, scores - typical
        own = features[row, slot[row, column]]
        parts[row, column, 0] -= self.lowered[row, slot[row, column]]
        parts[row, column, 1:] = self.ranker.shapley_values(own, median[row, 0])
        return parts

    def _slots(self, wanted: Tensor) -> Tensor:
        """Where each of ``wanted [B, K]`` stands among its row's candidates, or -1."""
        items, slot = self.candidates.items.sort(1)
        found = torch.searchsorted(items, wanted.contiguous()).clamp_(max=items.size(1) - 1)
        return slot.gather(1, found).masked_fill(items.gather(1, found) != wanted, NONE)
