"""Non-neural baselines that read popularity, the session's own items, or its last item."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array, diags_array, vstack
from torch_geometric.data import Data

from sessgnn.models.base import Length
from sessgnn.models.cooccurrence import keep_top, pair_counts
from sessgnn.models.counting import CountingModel, SparseTable
from sessgnn.transforms import History
from sessgnn.transforms.indexing import last_of

_ROWS_AT_ONCE = 4096


class Popularity(CountingModel):
    """POP, as in Hidasi et al., `"Session-based Recommendations with Recurrent Neural Networks"
    <https://arxiv.org/abs/1511.06939>`_, ICLR 2016: the items with the most clicks in training.

    Departures: none.
    """

    def forward(self, sessions: Data) -> csr_array:
        return csr_array((len(sessions.length), self.num_items), dtype=np.float32)


class SessionPopularity(CountingModel):
    """S-POP, as in Hidasi et al., `"Session-based Recommendations with Recurrent Neural Networks"
    <https://arxiv.org/abs/1511.06939>`_, ICLR 2016: the session's most clicked items.

    Departures: none.
    """

    def forward(self, sessions: Data) -> csr_array:
        return self.session_counts(sessions)


class Recent(CountingModel):
    """The session's own items, latest first: the reminders of Lerche, Jannach and Ludewig, "On the
    Value of Reminders within E-Commerce Recommendations", UMAP 2016.

    Departures: it looks back over one session, not over a user's.
    """

    def forward(self, sessions: Data) -> csr_array:
        history = History.of(sessions)
        recency = 1 / (1 + history.since_last)
        return self.by_item(history.row, history.item, recency, len(history.length))


class _LastItemTable(CountingModel):
    def __init__(self, num_items: int, neighbours: int) -> None:
        super().__init__(num_items)
        self.neighbours = neighbours
        self.table = SparseTable(num_items)

    def forward(self, sessions: Data) -> csr_array:
        return self.table.matrix[last_of(sessions.clicks, sessions.length).numpy()]


class ItemKNN(_LastItemTable):
    """Item-KNN, as in Hidasi et al., `"Session-based Recommendations with Recurrent Neural
    Networks" <https://arxiv.org/abs/1511.06939>`_, ICLR 2016: the cosine of the last item's and the
    candidate's sets of sessions, with ``shrinkage`` added to each set's size.

    Departures: an item is its own neighbour, since repeats are targets here. Only a training
    session's latest ``max_length`` clicks count, as the cost is their square.
    """

    def __init__(
        self,
        num_items: int,
        neighbours: Length = 100,
        shrinkage: Annotated[float, Field(ge=0)] = 20.0,
        max_length: Length = 200,
    ) -> None:
        super().__init__(num_items, neighbours)
        self.shrinkage = shrinkage
        self.max_length = max_length

    def observe(self, sessions: Data) -> None:
        super().observe(sessions)
        history = History.of(sessions, self.max_length)
        ones = torch.ones_like(history.row)
        members = self.by_item(history.row, history.item, ones, len(history.length))
        members = members @ diags_array((members.sum(0) + self.shrinkage).clip(min=1) ** -0.5)
        by_item = members.T.tocsr()
        blocks = [
            keep_top(by_item[start : start + _ROWS_AT_ONCE] @ members, self.neighbours)
            for start in range(0, self.num_items, _ROWS_AT_ONCE)
        ]
        self.table.set(vstack(blocks, format="csr"))


class SequentialRules(_LastItemTable):
    """Sequential rules, from Ludewig and Jannach, `"Evaluation of Session-based Recommendation
    Algorithms" <https://arxiv.org/abs/1803.09587>`_, UMUAI 2018: each time the candidate came k
    clicks after the last item, up to ``window``, adds 1/k.

    Departures: only an item's ``neighbours`` strongest rules are kept.
    """

    def __init__(
        self,
        num_items: int,
        neighbours: Length = 100,
        window: Annotated[int, Field(ge=1, le=100)] = 10,
    ) -> None:
        super().__init__(num_items, neighbours)
        self.window = window

    def observe(self, sessions: Data) -> None:
        super().observe(sessions)
        weights = [1 / gap for gap in range(1, self.window + 1)]
        self.table.set(keep_top(pair_counts(sessions, self.num_items, weights), self.neighbours))
