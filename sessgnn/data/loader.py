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
            None leaves ``SessionData(clicks, length, y)``.
        shuffle: 0 keeps time order and 1 shuffles fully. In between, each example drifts from its
            position in time, so that an epoch still ends on recent ones.
        seed: With ``epoch``, fixes the order. Each pass advances ``epoch``.
    """

    def __init__(
        self,
        examples: Examples,
        batch_size: int,
        transform: Callable[[Data], Data] | None,
        shuffle: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.examples = examples
        self.batch_size = batch_size
        self.transform = transform
        self.shuffle = shuffle
        self.seed = seed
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
            sessions = self.examples.select(batch).to_data()
            yield self.transform(sessions) if self.transform else sessions
