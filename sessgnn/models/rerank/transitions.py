from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.info import DatasetInfo
from sessgnn.models.base import Length
from sessgnn.models.cooccurrence import keep_top, pair_counts, rows_of
from sessgnn.models.rerank.signal import (
    MAX_CLICKS,
    NONE,
    Prefixes,
    Proposals,
    Signal,
    find,
    recency,
)
from sessgnn.transforms import History

_WINDOW, _RECENT_SHARE = 6, 0.1
_KINDS, _RECENT_KINDS = 8, slice(5, None)
_PROPOSING_ITEMS, _GO_BETWEENS = 10, 8
_ID_BITS = 32


class Transitions(Signal):
    """How often an item came right after, right before, near, and in one session with each of the
    session's items, in all and lately; and with the items that those lead to most. It keeps these
    counts of pairs, and no session.

    Args:
        num_items: Size of the catalogue.
        neighbours: How many pairs to keep for each item.
        proposals: How many items with the highest counts to make candidates.
    """

    width = 3 * _KINDS + 8
    pairs: Tensor
    counts: Tensor
    clicks: Tensor
    nearest: Tensor
    strength: Tensor

    def __init__(self, num_items: int, neighbours: Length = 200, proposals: Proposals = 48) -> None:
        super().__init__()
        self.num_items = num_items
        self.neighbours = neighbours
        self.proposals = proposals
        self._forget()

    def _forget(self) -> None:
        self.register_buffer("pairs", torch.zeros(0, dtype=torch.long))
        self.register_buffer("counts", torch.zeros(0, _KINDS, dtype=torch.bfloat16))
        self.register_buffer("clicks", torch.zeros(0, dtype=torch.long))
        self.register_buffer("nearest", torch.zeros(0, self.proposals, dtype=torch.int32))
        self.register_buffer("strength", torch.zeros(0, self.proposals, dtype=torch.bfloat16))

    def observe(self, sessions: Data) -> None:
        self._forget()
        self._add(sessions, sessions.clicks.bincount(minlength=self.num_items))

    def observe_more(self, sessions: Data, info: DatasetInfo) -> None:
        self._add(sessions, info.popularity.clone())

    def _add(self, sessions: Data, popularity: Tensor) -> None:
        size, shape = self.num_items, (self.num_items, self.num_items)
        lately, fading = recency(len(sessions.clicks), int(popularity.sum()), [_RECENT_SHARE])
        tables = _count(sessions, size, lately[:, 0]) if len(lately) else [0] * _KINDS
        if len(self.pairs):
            earlier = self.counts.float()
            earlier[:, _RECENT_KINDS] *= fading
            index = ((self.pairs >> _ID_BITS).numpy(), (self.pairs % (1 << _ID_BITS)).numpy())
            tables = [
                table + csr_array((column.numpy(), index), shape)
                for table, column in zip(tables, earlier.T, strict=True)
            ]
        strength = _strength(tables)
        kept = keep_top(strength, self.neighbours)
        kept.sort_indices()
        first, second = rows_of(kept), kept.indices.astype(np.int64)
        self.pairs = torch.from_numpy(first << _ID_BITS | second)
        self.counts = torch.empty(len(first), _KINDS, dtype=torch.bfloat16)
        for kind, table in enumerate(tables):
            table = csr_array(table)
            table.sort_indices()
            self.counts[:, kind] = torch.from_numpy(table[first, second])
        self.clicks = popularity

        best = keep_top(kept, self.proposals)
        row = rows_of(best)
        entry = (torch.from_numpy(row), torch.from_numpy(np.arange(best.nnz) - best.indptr[row]))
        self.nearest = self.nearest.new_full((size, self.proposals), NONE)
        self.nearest[entry] = torch.from_numpy(best.indices).int()
        self.strength = self.strength.new_zeros(size, self.proposals)
        self.strength[entry] = torch.from_numpy(best.data).bfloat16()

    def propose(self, prefixes: Prefixes) -> Tensor:
        return prefixes.once(self._propose)

    def _propose(self, prefixes: Prefixes) -> Tensor:
        own = prefixes.distinct[:, :_PROPOSING_ITEMS]
        weight = prefixes.once(self._weights)[:, 1, :_PROPOSING_ITEMS, None] * self.strength[own]
        # The session's own items join with no chance, as they are another signal's to propose.
        items = torch.cat([self.nearest[own].flatten(1).long(), prefixes.distinct], 1)
        weight = torch.cat([weight.flatten(1), torch.full(prefixes.distinct.shape, -1e9)], 1)
        items, order = items.sort(dim=1, stable=True)
        slot = (items.diff(dim=1, prepend=items[:, :1]) > 0).cumsum(1)
        total = torch.zeros_like(weight).scatter_add_(1, slot, weight.gather(1, order))
        total, best = total.topk(self.proposals)
        return items.scatter(1, slot, items).gather(1, best).masked_fill(total <= 0, NONE)

    def forward(self, prefixes: Prefixes, items: Tensor) -> Tensor:
        own, through = prefixes.distinct, self.propose(prefixes)[:, :_GO_BETWEENS]
        row, column, candidate, counts = self._links(own, items)
        weights, strength = prefixes.once(self._weights)[row, :, column], _strength(counts.T)
        is_other = own[row, column] != items[row, candidate]
        direct = [
            weights[:, 1] * strength,
            (weights.unsqueeze(2) * counts.unsqueeze(1)).flatten(1),
            is_other,
            (column == 1) * strength,
            is_other.unsqueeze(1) * weights[:, 1:] * strength.unsqueeze(1),
        ]
        sums = [_sum_by_candidate(direct, row, candidate, items)]

        row, column, candidate, counts = self._links(through, items)
        is_other = through[row, column] != items[row, candidate]
        weight = is_other * 0.85**column / self.clicks[through[row, column]].sqrt()
        indirect = [is_other, weight * _strength(counts.T), weight * counts[:, -1]]
        sums.append(_sum_by_candidate(indirect, row, candidate, items))
        return torch.cat(sums, 2).mul_(30).log1p_()

    def _links(self, sources: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The counted pairs of one of ``sources [B, D]`` and one of ``items [B, C]``: each one's
        row, its column in either, and its counts."""
        row, column = (sources != NONE).nonzero(as_tuple=True)
        ascending, order = items.sort(1)  # So that one search warms the cache for the next.
        wanted = sources[row, column].unsqueeze(1) << _ID_BITS | ascending[row]
        is_there, index = find(self.pairs, wanted)
        link, slot = is_there.nonzero(as_tuple=True)
        counts = self.counts.index_select(0, index).float()
        return row[link], column[link], order[row[link], slot], counts

    def _weights(self, prefixes: Prefixes) -> Tensor:
        """``[B, 3, D]`` Of the session's distinct items: the last alone, the latest most, and all
        alike. A popular item's many pairs count for less."""
        since = prefixes.since
        damping = (since != NONE) / self.clicks[prefixes.distinct].clamp(min=1).sqrt()
        return torch.stack([since == 0, 0.7**since * damping, damping], 1)


def _count(sessions: Data, num_items: int, lately: Tensor) -> list[csr_array]:
    near = [1 / gap for gap in range(1, _WINDOW + 1)]
    following, later = (pair_counts(sessions, num_items, weights) for weights in ([1], near))
    following_lately, later_lately = (
        pair_counts(sessions, num_items, weights, lately) for weights in ([1], near)
    )
    history = History.of(sessions, MAX_CLICKS)
    row, item = history.row.numpy(), history.item.numpy()
    weight = np.bincount(row).astype(np.float32)[row] ** -0.25
    members = csr_array((weight, (row, item)), (len(history.length), num_items))
    of_session = diags_array(lately[sessions.length.cumsum(0) - 1].numpy())
    return [
        following,
        following.T,
        later,
        later.T,
        members.T @ members,
        following_lately,
        later_lately + later_lately.T,
        members.T @ (of_session @ members),
    ]


def _strength(counts: Any) -> Any:
    """One number from the kinds of :func:`_count`, as tables or as rows of a tensor."""
    _, _, later, earlier, together, _, near_lately, together_lately = counts
    return later + 0.5 * earlier + together + near_lately + together_lately


def _sum_by_candidate(parts: list[Tensor], row: Tensor, column: Tensor, items: Tensor) -> Tensor:
    values = torch.column_stack(parts).float()
    sums = values.new_zeros(items.numel(), values.size(1))
    return sums.index_add_(0, row * items.size(1) + column, values).unflatten(0, items.shape)
