from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from scipy.sparse import csr_array, diags_array, eye_array, vstack
from torch_geometric.data import Data

from sessgnn.models.base import Length, Scale
from sessgnn.models.cooccurrence import keep_top, rows_of, top_in_groups
from sessgnn.models.counting import CountingModel, SparseTable
from sessgnn.transforms import History
from sessgnn.transforms.indexing import consecutive_pairs, latest_clicks, positions

_WINDOW = 10
_ENTRIES_AT_ONCE = 1 << 21


class SLIST(CountingModel):
    """SLIST, from Choi et al., "Session-aware Linear Item-Item Models for Session-based
    Recommendation", WWW 2021. One item-to-item matrix is the ridge regression, at once, of each
    session's items on themselves and of the clicks that follow on each click. A session's scores
    are the sum of its clicks' rows.

    Departures: nothing is dense. An item's row of the inverse is solved among the ``block`` items
    that occur most with it, and rows keep their ``neighbours`` largest entries, so cost grows with
    the log; with both at the catalogue's size it is exact. Age is counted in sessions and not in
    days; targets are up to 10 clicks on; negative scores tie; the diagonal is never constrained.

    Args:
        num_items: Size of the catalogue. Item ids run from 0.
        alpha: The weight of co-occurrence. Transitions have the rest.
        l2: The ridge penalty.
        target_decay: In training, a target's weight falls by e over so many clicks.
        click_decay: In scoring, so does a click's.
        session_decay: A training session's weight falls by e over this share of the log.
        neighbours: Entries that each item's row keeps.
        block: Items in each linear system. The cost is its cube.
        max_length: How many latest clicks of a session count, in scoring and for co-occurrence.
    """

    def __init__(
        self,
        num_items: int,
        alpha: Annotated[float, Field(ge=0, le=1)] = 0.8,
        l2: Scale = 10.0,
        target_decay: Scale = 1.0,
        click_decay: Scale = 2.0,
        session_decay: Scale = 2.0,
        neighbours: Length = 200,
        block: Annotated[int, Field(ge=1, le=1000)] = 32,
        max_length: Length = 50,
    ) -> None:
        super().__init__(num_items)
        self.alpha = alpha
        self.l2 = l2
        self.target_decay = target_decay
        self.click_decay = click_decay
        self.session_decay = session_decay
        self.neighbours = neighbours
        self.block = block
        self.max_length = max_length
        self.table = SparseTable(num_items)

    def observe(self, sessions: Data) -> None:
        super().observe(sessions)
        gram, moments = self._normal_equations(sessions)
        moments = keep_top(moments, self.neighbours)
        nearest = keep_top(gram, self.block)  # The diagonal is the largest entry, so it stays.
        step = max(_ENTRIES_AT_ONCE // (self.block * max(self.block, self.neighbours)), 1)
        parts = (
            _inverse_rows(gram, nearest[start : start + step], start) @ moments
            for start in range(0, self.num_items, step)
        )
        self.table.set(vstack([_keep_largest(p, self.neighbours) for p in parts], format="csr"))

    def forward(self, sessions: Data) -> csr_array:
        clicks, count = latest_clicks(sessions.clicks, sessions.length, self.max_length)
        weight = (-positions(count, len(clicks), reverse=True) / self.click_decay).exp()
        session = self.by_item(torch.repeat_interleave(count), clicks, weight, len(count))
        return (session @ self.table.matrix).maximum(0)

    def _normal_equations(self, sessions: Data) -> tuple[csr_array, csr_array]:
        """``X'WX + l2 I`` and ``X'WY``, with a row of X for each session and for each click that
        another follows."""
        size, clicks = len(sessions.length), sessions.clicks
        recency = (torch.arange(1 - size, 1) / (size * self.session_decay)).exp()
        history = History.of(sessions, self.max_length)
        items = self.by_item(history.row, history.item, torch.ones_like(history.row), size)
        shares = diags_array(1 / items.sum(1)) @ items
        weighted = shares.T @ diags_array(self.alpha * recency.numpy())
        gram, moments = weighted @ shares, weighted @ items

        session, click = torch.repeat_interleave(sessions.length), torch.arange(len(clicks))
        for gap in range(1, _WINDOW + 1):
            first, later = consecutive_pairs(click, session, gap)
            item, weight = clicks[first], (1 - self.alpha) * recency[session[first]]
            if gap == 1:
                gram += self.by_item(item, item, weight, self.num_items)
            weight = weight * np.exp((1 - gap) / self.target_decay)
            moments += self.by_item(item, clicks[later], weight, self.num_items)
        gram = csr_array(gram + self.l2 * eye_array(self.num_items))
        gram.sum_duplicates()  # Sorted, so that an entry is found by bisection.
        return gram, csr_array(moments)


def _inverse_rows(gram: csr_array, nearest: csr_array, start: int) -> csr_array:
    """A sparse approximate inverse, from row ``start`` on: each row is that of the inverse of
    ``gram`` among the columns that ``nearest`` has in it."""
    sizes = np.diff(nearest.indptr)
    is_member = np.arange(sizes.max()) < sizes[:, None]
    members = np.zeros(is_member.shape, nearest.indices.dtype)
    members[is_member] = nearest.indices
    system, row, column = (is_member[:, :, None] & is_member[:, None]).nonzero()
    systems = np.tile(np.eye(sizes.max()), (len(sizes), 1, 1))
    systems[system, row, column] = gram[members[system, row], members[system, column]]
    is_own = is_member & (members == start + np.arange(len(sizes))[:, None])
    solved = np.linalg.solve(systems, is_own[:, :, None].astype(float))[is_member, 0]
    return csr_array((solved.astype(np.float32), nearest.indices, nearest.indptr), nearest.shape)


def _keep_largest(matrix: csr_array, count: int) -> csr_array:
    """By magnitude, as the negative entries are what tells a regression from a count."""
    row = rows_of(matrix)
    kept = top_in_groups(row, abs(matrix.data), count)
    return csr_array((matrix.data[kept], (row[kept], matrix.indices[kept])), matrix.shape)
