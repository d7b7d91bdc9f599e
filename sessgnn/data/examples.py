from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import cumsum

UNKNOWN = -1
"""The code of an item outside the model's catalogue."""
MAX_HISTORY = 10_000
"""Clicks that an example looks back, so that a bot's endless session costs linear time."""


@dataclass(frozen=True)
class Examples:
    """Next-item examples, oldest first. Example ``e`` asks for ``target[e]`` after the history
    ``clicks[start[e]:end[e]]``, so prefixes are never stored."""

    clicks: Tensor
    start: Tensor
    end: Tensor
    target: Tensor

    @classmethod
    def from_sessions(cls, clicks: Tensor, length: Tensor, min_prefix: int = 1) -> "Examples":
        """Makes an example of every prefix of at least ``min_prefix`` clicks.

        ``UNKNOWN`` clicks leave the histories, which may then be empty, but stay as targets:
        dropping those examples would flatter the metrics.
        """
        first = cumsum(length)[:-1].repeat_interleave(length)
        is_target = torch.arange(clicks.numel()) - first >= min_prefix
        known = clicks != UNKNOWN
        known_before = cumsum(known.long())[:-1]
        start, end = known_before[first[is_target]], known_before[is_target]
        return cls(clicks[known], start.maximum(end - MAX_HISTORY), end, clicks[is_target])

    def __len__(self) -> int:
        return self.target.numel()

    def select(self, which: Tensor) -> "Examples":
        """The examples that an index or a mask picks."""
        return Examples(self.clicks, self.start[which], self.end[which], self.target[which])

    def to_data(self) -> Data:
        """All histories laid end to end, as the transforms take them; ``y`` holds the targets."""
        length = self.end - self.start
        shift = (self.start - cumsum(length)[:-1]).repeat_interleave(length)
        clicks = self.clicks[torch.arange(shift.numel()) + shift]
        return Data(clicks=clicks, length=length, y=self.target)
