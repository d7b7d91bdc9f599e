"""Counting over sessions, on SciPy's sparse matrices."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.transforms.indexing import consecutive_pairs


def pair_counts(
    sessions: Data, num_items: int, weights: Sequence[float], of_clicks: Tensor | None = None
) -> csr_array:
    """``[N, N]`` Entry (a, b) gains ``weights[k]`` each time b comes ``k + 1`` clicks after a,
    times that click's entry in ``of_clicks``."""
    of_clicks = torch.ones(len(sessions.clicks)) if of_clicks is None else of_clicks
    session, shape = torch.repeat_interleave(sessions.length), (num_items, num_items)
    counts = csr_array(shape, dtype=np.float32)
    for gap, weight in enumerate(weights, start=1):
        first, second = (part.numpy() for part in consecutive_pairs(sessions.clicks, session, gap))
        gains = weight * consecutive_pairs(of_clicks, session, gap)[1]
        counts += csr_array((gains.numpy(), (first, second)), shape)
    return counts


def keep_top(matrix: csr_array, count: int) -> csr_array:
    """Each row's ``count`` largest positive entries. Of equal ones, the later columns stay."""
    matrix = csr_array(matrix, dtype=np.float32)
    matrix.eliminate_zeros()
    matrix.sum_duplicates()
    kept = top_in_groups(rows_of(matrix), matrix.data, count)
    bounds = np.concatenate([[0], np.diff(matrix.indptr).clip(max=count).cumsum()])
    return csr_array((matrix.data[kept], matrix.indices[kept], bounds), matrix.shape)


def top_in_groups(group: np.ndarray, value: np.ndarray, count: int) -> np.ndarray:
    """The indices of each group's ``count`` largest positive values; ``group`` is ascending. Of
    equal values, the later ones win."""
    # Positive floats sort as their bits do, so one integer sort orders by both.
    key = group.astype(np.int64) << 32 | value.astype(np.float32).view(np.int32)
    ends = np.bincount(group).cumsum()
    return np.argsort(key, kind="stable")[ends[group] - np.arange(len(group)) <= count]


def rows_of(matrix: csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
