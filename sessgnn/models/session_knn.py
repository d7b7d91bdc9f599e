"""Non-neural baselines that recommend what the most similar training sessions held."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from torch_geometric.data import Data

from sessgnn.models.base import Length, Scale
from sessgnn.models.cooccurrence import rows_of, top_in_groups
from sessgnn.models.counting import CountingModel, SparseTable
from sessgnn.transforms import History


class Matches(NamedTuple):
    """Pairs of a session and a training session that share an item.

    Attributes:
        row: The session.
        neighbour: The training session, counted from the oldest.
        overlap: The summed weights of the shared items.
        since: Clicks of the session after the latest shared item.
        anchor: Where that item stands in the training session.
    """

    row: np.ndarray
    neighbour: np.ndarray
    overlap: np.ndarray
    since: np.ndarray
    anchor: np.ndarray


class _IndexedSessions(SparseTable):
    """``[S, N]`` Where each item stands in each training session, from 1 for the last click."""

    def __init__(self, columns: int, sample: int) -> None:
        self.sample = sample
        super().__init__(columns)

    def set(self, matrix: csr_array) -> None:
        super().set(matrix)
        self.sizes = np.diff(matrix.indptr)
        by_item = matrix.T.tocsr()
        self.sessions_with = np.diff(by_item.indptr)
        from_end = by_item.indptr[1:][rows_of(by_item)] - np.arange(by_item.nnz)
        by_item.data[from_end > self.sample] = 0
        by_item.eliminate_zeros()
        self.latest_by_item = by_item


class _SessionKNN(CountingModel):
    def __init__(self, num_items: int, neighbours: int, sample: int, max_length: int) -> None:
        super().__init__(num_items)
        self.neighbours = neighbours
        self.max_length = max_length
        self.sessions = _IndexedSessions(num_items, sample)

    @abstractmethod
    def click_weight(self, since: np.ndarray, length: np.ndarray) -> np.ndarray:
        """The weight of a session's item, by the clicks after it."""

    @abstractmethod
    def similarity(self, matches: Matches) -> np.ndarray:
        """What picks the neighbours."""

    @abstractmethod
    def vote(self, matches: Matches, held: csr_array, match: np.ndarray) -> np.ndarray:
        """A factor on the similarity for each entry of ``held``, the neighbours' rows."""

    def observe(self, sessions: Data) -> None:
        super().observe(sessions)
        history = History.of(sessions, self.max_length)
        position = history.since_last + 1
        self.sessions.set(self.by_item(history.row, history.item, position, len(history.length)))

    def forward(self, sessions: Data) -> csr_array:
        matches = self._matches(sessions)
        similarity = self.similarity(matches)
        best = top_in_groups(matches.row, similarity, self.neighbours)
        matches = Matches(*(column[best] for column in matches))
        held = self.sessions.matrix[matches.neighbour]
        match = rows_of(held)
        votes = similarity[best][match] * self.vote(matches, held, match)
        shape = (len(sessions.length), self.num_items)
        return csr_array((votes, (matches.row[match], held.indices)), shape)

    def _matches(self, sessions: Data) -> Matches:
        history = History.of(sessions, self.max_length)
        order = (history.row * self.max_length + history.since_last).argsort()
        row, item, since = (
            x[order].numpy() for x in (history.row, history.item, history.since_last)
        )
        weight = self.click_weight(since, history.length.numpy()[row])
        found = self.sessions.latest_by_item[item]
        source = rows_of(found)
        key = row[source] * len(self.sessions.sizes) + found.indices
        # A session's items are latest first, so a pair's first entry is its latest shared item.
        _, first, pair = np.unique(key, return_index=True, return_inverse=True)
        overlap, latest = np.bincount(pair, weight[source]), source[first]
        return Matches(row[latest], found.indices[first], overlap, since[latest], found.data[first])


class VSKNN(_SessionKNN):
    """V-SKNN, from Ludewig and Jannach, `"Evaluation of Session-based Recommendation Algorithms"
    <https://arxiv.org/abs/1803.09587>`_, UMUAI 2018. A click's weight rises linearly along the
    session, and a neighbour's vote is divided by how long ago its latest shared item was clicked.

    Departures: candidates are the latest ``sample`` sessions of each item, not of all items
    together; with ``idf``, votes for rare items count more, as in the authors' later code.
    """

    def __init__(
        self,
        num_items: int,
        neighbours: Length = 100,
        sample: Length = 500,
        max_length: Length = 50,
        idf: bool = True,
    ) -> None:
        super().__init__(num_items, neighbours, sample, max_length)
        self.idf = idf

    def click_weight(self, since: np.ndarray, length: np.ndarray) -> np.ndarray:
        return 1 - since / length

    def similarity(self, matches: Matches) -> np.ndarray:
        return matches.overlap

    def vote(self, matches: Matches, held: csr_array, match: np.ndarray) -> np.ndarray:
        share = self.sessions.sessions_with[held.indices] / len(self.sessions.sizes)
        return (1 - np.log(share) * self.idf) / (1 + matches.since[match])


class STAN(_SessionKNN):
    """STAN, from Garg et al., `"Sequence and Time Aware Neighborhood for Session-based
    Recommendations" <https://doi.org/10.1145/3331184.3331322>`_, SIGIR 2019. Three things decay
    exponentially: a click's weight over ``click_decay`` clicks, a neighbour's over the share
    ``age_decay`` of the training sessions, and an item's vote over ``distance_decay`` clicks from
    the latest shared item.

    Departures: age is counted in sessions, as the benchmarks have no times; candidates are the
    latest ``sample`` sessions of each item.
    """

    def __init__(
        self,
        num_items: int,
        neighbours: Length = 200,
        sample: Length = 500,
        max_length: Length = 50,
        click_decay: Scale = 2.5,
        age_decay: Scale = 1.0,
        distance_decay: Scale = 5.0,
    ) -> None:
        super().__init__(num_items, neighbours, sample, max_length)
        self.click_decay = click_decay
        self.age_decay = age_decay
        self.distance_decay = distance_decay

    def click_weight(self, since: np.ndarray, length: np.ndarray) -> np.ndarray:
        return np.exp(-since / self.click_decay) / np.sqrt(length)

    def similarity(self, matches: Matches) -> np.ndarray:
        sizes = self.sessions.sizes
        age = 1 - (matches.neighbour + 1) / len(sizes)
        return matches.overlap / np.sqrt(sizes[matches.neighbour]) * np.exp(-age / self.age_decay)

    def vote(self, matches: Matches, held: csr_array, match: np.ndarray) -> np.ndarray:
        return np.exp(-np.abs(held.data - matches.anchor[match]) / self.distance_decay)
