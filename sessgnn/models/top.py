import math

import torch
from torch import Tensor

from sessgnn.compute import catalogue_chunks
from sessgnn.errors import SessgnnError
from sessgnn.models.scoring import BatchScores

# Below this many scores, the calls that narrow a block down cost more than they save.
_MIN_ENTRIES_TO_NARROW = 1 << 17


def refuse_nan(scores: Tensor) -> None:
    if scores.isnan().any():
        raise SessgnnError("The model gave NaN scores, so its ranking has no meaning.")


class RunningTop:
    """The best ``k`` scores of each row and their items, over the chunks seen so far."""

    def __init__(self, k: int) -> None:
        self.k = k
        self._values: list[Tensor] = []
        self._items: list[Tensor] = []

    def add(self, block: Tensor, start: int) -> None:
        values, columns = _top(block, min(self.k, block.size(1)))
        self._values.append(values)
        self._items.append(columns + start)

    def result(self) -> tuple[Tensor, Tensor]:
        if len(self._values) == 1:
            return self._values[0], self._items[0]
        values = torch.cat(self._values, 1)
        best, index = values.topk(min(self.k, values.size(1)))
        return best, torch.cat(self._items, 1).gather(1, index)


def _top(block: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """``topk``, which is slow on a CPU, over only the k groups of columns with the best maxima."""
    width = block.size(1)
    size = math.isqrt(width // k)
    if not block.is_cpu or size < 4 or block.numel() < _MIN_ENTRIES_TO_NARROW:
        values, columns = block.topk(k)
        return values, columns
    groups = width // size
    maxima = block[:, : groups * size].unflatten(1, (size, groups)).amax(1)
    best = maxima.topk(k, sorted=False).indices
    members = (best.unsqueeze(2) + groups * torch.arange(size)).flatten(1)
    columns = torch.cat([members, torch.arange(groups * size, width).expand(len(block), -1)], 1)
    values, index = block.gather(1, columns).topk(k)
    return values, columns.gather(1, index)


def without(scores: BatchScores, pairs: tuple[Tensor, Tensor] | None) -> BatchScores:
    """Makes those (row, item) pairs score minus infinity in every slice of the catalogue."""
    if pairs is None:
        return scores
    row, item = pairs

    def masked(which: slice | Tensor) -> Tensor:
        block = scores(which)
        if isinstance(which, slice):
            here = (item >= which.start) & (item < which.stop)
            block[row[here], item[here] - which.start] = -torch.inf
        return block

    return masked


def top_items(
    scores: BatchScores, shape: tuple[int, int], k: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """The best ``k`` scores of each row of a ``[B, N]`` matrix, and their items, chunk by chunk."""
    rows, num_items = shape
    top = RunningTop(k)
    for chunk in catalogue_chunks(num_items, rows, device):
        top.add(scores(chunk), chunk.start)
    best, best_items = top.result()
    refuse_nan(best)  # topk puts NaN first.
    return best, best_items
