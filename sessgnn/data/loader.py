import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.data.examples import Examples

# Examples of one session pull the same way, so a batch needs many sessions.
_MIN_SESSIONS_IN_BATCH = 32
_BATCHES_SORTED_TOGETHER = 16


class SessionLoader:
    """Yields whole batches of graphs, each built in a few tensor operations.

    Args:
        examples: What to iterate over, oldest first.
        batch_size: Examples in each batch. The last batch may be smaller.
        transform: Builds the graphs, such as ``ToStarGraph()``.
            None leaves ``SessionData(clicks, length, y)``.
        shuffle: 0 keeps time order and 1 shuffles fully. In between, each example drifts from its
            position in time, so that an epoch still ends on recent ones.
        seed: With ``epoch``, fixes the order. Each pass advances ``epoch``.
        by_session: Move a session's examples together, so that a model can share their work. A
            long session moves in pieces, each of at most 1/32 of a batch.
        topics: ``[N]`` Each item's. Within every 16 batches, examples are then sorted by the topic
            of their last click, so that a batch's likely next items are few.
    """

    def __init__(
        self,
        examples: Examples,
        batch_size: int,
        transform: Callable[[Data], Data] | None,
        shuffle: float = 0.0,
        seed: int = 0,
        by_session: bool = False,
        topics: Tensor | None = None,
    ) -> None:
        self.examples = examples
        self.batch_size = batch_size
        self.transform = transform
        self.shuffle = shuffle
        self.seed = seed
        self.by_session = by_session
        self.topics = topics
        self.epoch = 0

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.batch_size)

    def __iter__(self) -> Iterator[Data]:
        order = self._order(np.random.default_rng([self.seed, self.epoch]))
        self.epoch += 1
        for start in range(0, len(order), self.batch_size):
            batch = torch.from_numpy(order[start : start + self.batch_size])
            sessions = self.examples.select(batch).to_data()
            yield self.transform(sessions) if self.transform else sessions

    def _order(self, random: np.random.Generator) -> np.ndarray:
        count, leader = len(self.examples), self._leaders()
        place = (1 - self.shuffle) * np.linspace(0, 1, count) + self.shuffle * random.random(count)
        order = np.argsort(place[leader], kind="stable")
        if self.topics is None:
            return order
        topic = self.topics[self.examples.clicks[self.examples.end - 1]].numpy()[leader]
        size, num_topics = _BATCHES_SORTED_TOGETHER * self.batch_size, int(self.topics.max()) + 1
        for run in np.split(order, range(size, count, size)):
            run[:] = run[np.argsort(random.permutation(num_topics)[topic[run]], kind="stable")]
        return order

    def _leaders(self) -> np.ndarray:
        """For each example, the first of those that it moves with."""
        example = np.arange(len(self.examples))
        if not self.by_session:
            return example
        opens_session = self.examples.start >= self.examples.end.roll(1)
        nth = example - np.maximum.accumulate(example * opens_session.numpy())
        return example - nth % max(self.batch_size // _MIN_SESSIONS_IN_BATCH, 1)
