from dataclasses import dataclass, field
from datetime import datetime

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class DatasetInfo:
    """What is known of the training data. A model, layer, transform or loss gets it if its
    constructor has an argument ``info``, and it is saved with the model. No validation or test
    click has any bearing on it.

    Attributes:
        item_ids: The raw id of each item. Its index here is the id that models see.
        popularity: ``[N]`` Each item's clicks in training.
        item_features: By name, tensors with a row for each item.
        event_types: The name of each event type.
        period: The times of the first and the last training click, in UTC, if the log has times.
    """

    item_ids: list[str]
    popularity: Tensor
    item_features: dict[str, Tensor] = field(default_factory=dict)
    event_types: tuple[str, ...] = ()
    period: tuple[datetime, datetime] | None = None

    @classmethod
    def of_size(cls, num_items: int) -> "DatasetInfo":
        """For when there is no data: items named by their index, with one click each."""
        return cls(list(map(str, range(num_items))), torch.ones(num_items, dtype=torch.long))

    @property
    def num_items(self) -> int:
        return len(self.item_ids)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_items={self.num_items}, period={self.period})"
