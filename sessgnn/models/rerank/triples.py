from itertools import combinations

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data

from sessgnn.info import DatasetInfo
from sessgnn.models.rerank.signal import Prefixes, Signal, find, side_by_side
from sessgnn.transforms.indexing import positions

_WINDOW = 5
# Keys are exact up to so many items. Beyond that they wrap around, and are a hash.
_RADIX = 2_097_143
_PAIRS_OF_THREE = torch.tensor([[0, 0, 1], [1, 2, 2]])


class Triples(Signal):
    """How often an item came right after the session's last two clicks, and within five clicks of
    two of its last three items. It keeps these counts, and no session."""

    width = 6

    def __init__(self) -> None:
        super().__init__()
        self._forget()

    def _forget(self) -> None:
        self.openings, self.runs, self.sets = _Counter(), _Counter(), _Counter()

    def observe(self, sessions: Data) -> None:
        self._forget()
        self._add(sessions)

    def observe_more(self, sessions: Data, info: DatasetInfo) -> None:
        self._add(sessions)

    def _add(self, sessions: Data) -> None:
        clicks, position = sessions.clicks, positions(sessions.length, len(sessions.clicks))

        def triples(near: int, far: int) -> tuple[Tensor, Tensor, Tensor]:
            last = (position >= far).nonzero().squeeze(1)
            return clicks[last - far], clicks[last - near], clicks[last]

        first, second, third = triples(1, 2)
        self.openings.add(_key(first, second, 0))
        self.runs.add(_key(first, second, third))
        gaps = combinations(range(1, _WINDOW), 2)
        self.sets.add(torch.cat([_key_of_set(*triples(near, far)) for near, far in gaps]))

    def forward(self, prefixes: Prefixes, items: Tensor) -> Tensor:
        second, first = prefixes.clicks[:, :2].split(1, 1)
        one, other = prefixes.distinct.T.unsqueeze(2)[_PAIRS_OF_THREE]
        counts = [self.runs(_key(first, second, items))]
        counts += self.sets(_key_of_set(one, other, items))
        columns = [torch.stack(counts).sum(0), *counts, self.openings(_key(first, second, 0))]
        return side_by_side(items, columns).mul_(5).log1p_()


class _Counter(Module):
    keys: Tensor
    counts: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(0, dtype=torch.long))
        self.register_buffer("counts", torch.zeros(0, dtype=torch.int32))

    def add(self, keys: Tensor) -> None:
        counts = torch.cat([self.counts, torch.ones_like(keys, dtype=torch.int32)])
        self.keys, index = torch.cat([self.keys, keys]).unique(return_inverse=True)
        self.counts = counts.new_zeros(len(self.keys)).index_add_(0, index, counts)

    def forward(self, keys: Tensor) -> Tensor:
        is_there, index = find(self.keys, keys)
        return self.counts.new_zeros(keys.shape).masked_scatter_(is_there, self.counts[index])


def _key(first: Tensor, second: Tensor, third: Tensor | int) -> Tensor:
    """Below 0, and so never counted, if ``first`` is padding."""
    return (first * _RADIX + second) * _RADIX + third


def _key_of_set(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    low, high = first.minimum(second).minimum(third), first.maximum(second).maximum(third)
    return _key(low, first + second + third - low - high, high)
