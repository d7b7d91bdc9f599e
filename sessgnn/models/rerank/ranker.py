from collections.abc import Sequence
from itertools import accumulate
from math import comb

import torch
from torch import Tensor
from torch.nn import Linear, Module, ReLU, Sequential, init


class Ranker(Module):
    """Scores a candidate from its features alone, so that no filter changes a score: a weighted sum
    of the parts' own scores, and a small network on top.

    Args:
        widths: How many features each part gives, of which the first is its own score.
        hidden: Width of the network.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, widths: Sequence[int], hidden: int) -> None:
        super().__init__()
        self.widths = list(widths)
        self.own_scores = [0, *accumulate(widths[:-1])]
        self.register_buffer("mean", torch.zeros(sum(widths)))
        self.register_buffer("scale", torch.ones(sum(widths)))
        self.mix = Linear(len(widths), 1, bias=False)
        self.network = Sequential(
            Linear(sum(widths), hidden),
            ReLU(inplace=True),
            Linear(hidden, hidden),
            ReLU(inplace=True),
            Linear(hidden, 1, bias=False),
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """The network starts by adding nothing."""
        *hidden, last = (layer for layer in self.network if isinstance(layer, Linear))
        for layer in hidden:
            layer.reset_parameters()
        init.zeros_(last.weight)

    def standardize(self, features: Tensor) -> Tensor:
        return features.to(torch.float, copy=True).sub_(self.mean).mul_(self.scale)

    def forward(self, features: Tensor) -> Tensor:
        """``[...]`` from ``[..., F]``."""
        x = self.standardize(features)
        return (self.mix(x[..., self.own_scores]) + self.network(x)).squeeze(-1)

    def shapley_values(self, features: Tensor, reference: Tensor) -> Tensor:
        """``[..., parts]`` What each part adds to the score of ``reference``, on average over every
        order in which the parts could take their ``features``. They add up to the difference."""
        count = len(self.widths)
        part_of = torch.repeat_interleave(torch.tensor(self.widths))
        values = torch.zeros(*features.shape[:-1], count)
        for subset in range(2**count):
            is_in = (subset >> torch.arange(count) & 1).bool()
            size = subset.bit_count()
            joined = 1 / (count * comb(count - 1, size - 1)) if size else 0.0
            left_out = -1 / (count * comb(count - 1, size)) if size < count else 0.0
            score = self(features.where(is_in[part_of], reference))
            values += score.unsqueeze(-1) * torch.where(is_in, joined, left_out)
        return values
