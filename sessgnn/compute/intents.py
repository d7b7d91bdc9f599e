"""Several vectors for a session, of which each item is scored by the nearest."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.utils import cumsum, scatter

from sessgnn.compute.products import widen
from sessgnn.compute.similarity import Similarity, normalize
from sessgnn.transforms.indexing import step_order


@dataclass(frozen=True)
class Intents:
    """A session's similarity to an item is ``max_share`` times the highest of its vectors'
    similarities, plus the rest times their mean.

    Attributes:
        vectors: ``[M, d]`` Session after session.
        count: ``[B]`` Vectors of each session, at least 1.
        max_share: From 0 to 1.
    """

    vectors: Tensor
    count: Tensor
    max_share: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.max_share <= 1:
            raise ValueError(f"max_share must be from 0 to 1, not {self.max_share}")

    @cached_property
    def slots(self) -> Slots:
        return Slots(self.count, self.vectors.size(0))

    def mean(self, similarity: Similarity) -> Tensor:
        """``[B, d]`` The mean of each session's normalised vectors."""
        return self._mean(normalize(widen(self.vectors), similarity))

    def queries(self, similarity: Similarity) -> Tensor:
        """``[M, d]`` in the order of ``slots``. The mean is linear, so it is added to each vector,
        and the similarity is just a session's highest product with the normalised item."""
        vectors = normalize(widen(self.vectors), similarity)
        means = self._mean(vectors).index_select(0, self.slots.session)
        return means.lerp(vectors.index_select(0, self.slots.order), self.max_share)

    def first(self, count: int) -> Intents:
        """Those of the first ``count`` sessions."""
        total = int(self.count[:count].sum())
        return replace(self, vectors=self.vectors[:total], count=self.count[:count])

    def _mean(self, vectors: Tensor) -> Tensor:
        size = self.count.size(0)
        session = torch.repeat_interleave(self.count, output_size=vectors.size(0))
        return scatter(vectors, session, dim_size=size, reduce="mean")


class Slots:
    """An order of rows in which a maximum over each session needs no padding and no scatter: every
    session's first vector, then the second vectors, and so on, with the longest sessions on top.

    Attributes:
        order: ``[M]`` The vector in each row.
        session: ``[M]`` The session of each row.
        sizes: The rows of each slot.
    """

    def __init__(self, count: Tensor, total: int) -> None:
        row, self.sizes = step_order(count, total)
        if self.sizes[:1] != [len(count)]:
            raise ValueError("every session needs at least one vector among the Intents")
        self.order = row.argsort()
        self.session = torch.repeat_interleave(count, output_size=total)[self.order]
        nth = torch.arange(len(self.sizes), device=count.device).minimum(count.unsqueeze(1) - 1)
        self._rows = row[cumsum(count)[:-1].unsqueeze(1) + nth]  # Padded with a session's last.

    def max(self, scores: Tensor) -> Tensor:
        """``[M, C]`` to ``[B, C]``."""
        first, *others = scores.split(self.sizes)
        best = first.clone()
        for slot in others:
            best[: len(slot)].clamp_(min=slot)
        return best.index_select(0, self._rows[:, 0])

    def max_backward_(self, scores: Tensor, best: Tensor, gradient: Tensor) -> None:
        """Overwrites ``scores`` with their gradient, given their ``max`` and its ``gradient``."""
        top = self.session[: self.sizes[0]]
        best, left = best.index_select(0, top), gradient.index_select(0, top)
        for slot in scores.split(self.sizes):
            rows = len(slot)
            left[:rows] -= slot.eq_(best[:rows]).mul_(left[:rows])  # Of a tie, only one gets it.

    def max_of_pairs(self, queries: Tensor, session: Tensor, items: Tensor) -> Tensor:
        """``[P]`` The highest product of each ``session [P]`` with its row of ``items [P, d]``."""
        rows = self._rows[session]
        with torch.no_grad():
            nearest = (queries[rows] * items.unsqueeze(1)).sum(-1).argmax(1, keepdim=True)
        return (queries.index_select(0, rows.gather(1, nearest).squeeze(1)) * items).sum(-1)
