import torch
from torch import Tensor

from sessgnn.compute import catalogue_chunks
from sessgnn.evaluation.scorer import BatchScores, refuse_nan


def top_items(
    scores: BatchScores,
    shape: tuple[int, int],
    k: int,
    device: torch.device,
    blocked: Tensor | None = None,
    seen: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """The best ``k`` scores of each row of a ``[B, N]`` matrix, and their items, chunk by chunk.

    Items in the mask ``blocked [N]``, and the (row, item) pairs in ``seen``, score minus infinity.
    """
    rows, num_items = shape
    values, items = [], []
    for chunk in catalogue_chunks(num_items, rows, device):
        block = scores(chunk)
        if blocked is not None:
            block.masked_fill_(blocked[chunk].to(device), -torch.inf)
        if seen is not None:
            here = (seen[1] >= chunk.start) & (seen[1] < chunk.stop)
            block[seen[0][here], seen[1][here] - chunk.start] = -torch.inf
        top = block.topk(min(k, block.size(1)))
        values.append(top.values)
        items.append(top.indices + chunk.start)
    best, best_items = values[0], items[0]
    if len(values) > 1:
        best, place = torch.cat(values, 1).topk(min(k, num_items))
        best_items = torch.cat(items, 1).gather(1, place)
    refuse_nan(best)  # topk puts NaN first.
    return best, best_items
