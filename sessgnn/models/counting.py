"""The base of the non-neural baselines. They take no gradient step, and always run on the CPU."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data

from sessgnn.info import DatasetInfo
from sessgnn.models.base import Model
from sessgnn.models.scoring import BatchScores, Scorer, sparse_entries
from sessgnn.transforms import History

# Less than the gap between two fp32 numbers, so that it decides nothing but ties.
_TIE_BREAK = 2.0**-25


class CountingModel(Model):
    """Scores a few items for each session. Popularity orders the rest, and breaks all ties."""

    popularity: Tensor

    def __init__(self, num_items: int) -> None:
        super().__init__()
        self.num_items = num_items
        self.register_buffer("popularity", torch.zeros(num_items, dtype=torch.long))

    def observe(self, sessions: Data) -> None:
        self.popularity = sessions.clicks.bincount(minlength=self.num_items)

    def observe_more(self, sessions: Data, info: DatasetInfo) -> None:
        if type(self).observe is not CountingModel.observe:
            raise NotImplementedError
        self.popularity = info.popularity.clone()

    @abstractmethod
    def forward(self, sessions: Data) -> csr_array:
        """``[B, N]`` Positive scores, for ``Data(clicks, length)``."""

    def scorer(self) -> Scorer:
        return CountingScorer(self)

    def session_counts(self, sessions: Data) -> csr_array:
        """``[B, N]`` Each item's clicks in each session."""
        history = History.of(sessions)
        return self.by_item(history.row, history.item, history.count, len(history.length))

    def by_item(self, row: Tensor, item: Tensor, value: Tensor, rows: int) -> csr_array:
        entries = (value.float().numpy(), (row.numpy(), item.numpy()))
        return csr_array(entries, (rows, self.num_items))


class CountingScorer(Scorer):
    """Scores with a non-neural baseline, in fp64 and with no ties. An item that it counted nothing
    for scores between -1 and 0, by popularity; of equally popular items, the older comes first."""

    def __init__(self, model: CountingModel) -> None:
        self.model = model
        rank = model.popularity.cpu().argsort(descending=True, stable=True).argsort()
        self._by_popularity = -(rank.double() + 1) / rank.numel()

    def __call__(self, sessions: Data) -> BatchScores:
        counted = self.model(sessions).astype("float32").tocsc()
        counted.eliminate_zeros()

        def scores(which: slice | Tensor) -> Tensor:
            row, column, value = sparse_entries(counted, which)
            rest = self._by_popularity[which]
            block = rest.repeat(counted.shape[0], 1)
            return block.index_put_((row, column), value * (1 + _TIE_BREAK * rest[column]))

        return scores


class SparseTable(Module):
    """A CSR matrix as a module's state, whose size is known only once it is counted or loaded."""

    _PARTS = ("data", "indices", "indptr")

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.columns = columns
        self.set(csr_array((0, columns), dtype=np.float32))

    def set(self, matrix: csr_array) -> None:
        self.matrix = matrix

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, _: bool) -> None:
        for name in self._PARTS:
            destination[prefix + name] = torch.tensor(getattr(self.matrix, name))

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *_: Any) -> None:
        data, indices, bounds = (state[prefix + name].numpy() for name in self._PARTS)
        matrix = csr_array((data, indices, bounds), (len(bounds) - 1, self.columns))
        matrix.check_format()  # SciPy's kernels trust their indices.
        self.set(matrix)
