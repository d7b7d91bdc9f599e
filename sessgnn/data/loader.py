import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch_geometric.data import Data

from sessgnn.data.examples import Examples


class SessionLoader:
    """Yields whole batches of graphs, each built in a few tensor operations.

    Args:
        examples: What to iterate over, oldest first.
        batch_size: Examples in each batch. The last batch may be smaller.
        transform: Builds the graphs, such as ``ToStarGraph()``.
            None leaves ``Data(clicks, length)``.
        shuffle: 0 keeps time order and 1 shuffles fully. In between, each example drifts from its
            place in time, so that an epoch still ends on recent ones.
        seed: With ``epoch``, fixes the order. Each pass advances ``epoch``.
        part: For one of several processes: its rank and their number. It gets that part of each
            batch, with ``counts`` (its examples, and the batch's) and ``step_items`` (the whole
            batch's clicks and targets). An empty part holds one example, which counts as 0.
    """

    def __init__(
        self,
        examples: Examples,
        batch_size: int,
        transform: Callable[[Data], Data] | None,
        shuffle: float = 0.0,
        seed: int = 0,
        part: tuple[int, int] = (0, 1),
    ) -> None:
        self.examples = examples
        self.batch_size = batch_size
        self.transform = transform
        self.shuffle = shuffle
        self.seed = seed
        self.part = part
        self.epoch = 0

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.batch_size)

    def __iter__(self) -> Iterator[Data]:
        count = len(self.examples)
        noise = np.random.default_rng([self.seed, self.epoch]).random(count)
        self.epoch += 1
        order = np.argsort((1 - self.shuffle) * np.linspace(0, 1, count) + self.shuffle * noise)
        for start in range(0, count, self.batch_size):
            batch = torch.from_numpy(order[start : start + self.batch_size])
            sessions = self._own_part(self.examples.select(batch))
            yield self.transform(sessions) if self.transform else sessions

    def _own_part(self, batch: Examples) -> Data:
        (rank, size), whole = self.part, batch.to_data()
        if size == 1:
            return whole
        own = torch.arange(len(batch))[rank::size]
        sessions = batch.select(own if len(own) else torch.arange(1)).to_data()
        sessions.counts = (len(own), len(batch))
        sessions.step_items = torch.cat([whole.clicks, whole.y])
        return sessions
