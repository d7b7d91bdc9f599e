from typing import NamedTuple

import torch
from torch import Tensor

from sessgnn.compute import SKIPPED, Encoding
from sessgnn.info import DatasetInfo
from sessgnn.losses.softmax import SoftmaxLoss

# Sizes are rounded up, because oneDNN compiles a kernel for each new shape.
_SIZE_STEP = 256


class Sample(NamedTuple):
    """The part of the catalogue that one step scores.

    Attributes:
        items: ``[S]`` Item ids, ascending.
        correction: ``[S]`` For ``Encoding.correction``: minus the log of each item's inclusion
            probability.
    """

    items: Tensor
    correction: Tensor

    def index_of(self, item: Tensor) -> Tensor:
        """The index of items that are in the sample."""
        return torch.searchsorted(self.items, item)


class SampledSoftmaxLoss(SoftmaxLoss):
    """Softmax cross-entropy over a sample that a batch shares, at a cost that does not grow with
    the catalogue.

    The sample holds the batch's own clicks and targets for certain, and ``negatives`` items drawn
    without replacement. With the log-Q correction, the softmax's denominator is an unbiased
    estimate of the whole one. No item counts twice, so a target is never its own negative.

    Give it ``info``, or call :meth:`observe` once. In each step, call :meth:`draw`, encode with the
    sample's items and ``correction``, and pass each target's index in the sample.

    Args:
        negatives: Items to draw. With the catalogue's size or more, this is the full softmax.
        power: An item's probability is proportional to its clicks to this power; 0 is uniform.
        info: Gives those clicks.
    """

    probability: Tensor
    bounds: Tensor

    def __init__(
        self, negatives: int = 4096, power: float = 0.5, info: DatasetInfo | None = None
    ) -> None:
        super().__init__()
        if negatives < 1 or not 0 <= power <= 1:
            raise ValueError("negatives must be above 0, and power between 0 and 1")
        self.negatives = negatives
        self.power = power
        if info is not None:
            self.observe(info.popularity)

    def observe(self, popularity: Tensor) -> None:
        """Takes each item's clicks in training."""
        weight = popularity.double().clamp(min=1) ** self.power
        if not popularity.is_meta and popularity.any():  # An item with no click is never drawn.
            weight = weight[: int(popularity.nonzero()[-1]) + 1]
        count = min(self.negatives, weight.numel())
        # Inclusion probabilities proportional to weight, capped at 1.
        ranked = weight.sort(descending=True).values
        tail = ranked.flip(0).cumsum(0).flip(0)[:count]
        factors = (count - torch.arange(count, device=weight.device)) / tail
        factor = factors.gather(0, (factors * ranked[:count] <= 1 + 1e-9).int().argmax().view(1))
        probability = (weight * factor).clamp(max=1)
        self.register_buffer("probability", probability.float(), persistent=False)
        self.register_buffer("bounds", probability.cumsum(0), persistent=False)

    def draw(self, certain: Tensor, generator: torch.Generator | None = None) -> Sample:
        """A sample that includes the items ``certain``: the batch's clicks and targets. The
        ``generator`` is a CPU's."""
        num_items, device = self.probability.numel(), self.probability.device
        # Evenly spaced points on the cumulative sum hit each item with exactly its probability.
        points = torch.arange(min(self.negatives, num_items), device=device, dtype=torch.double)
        points += float(torch.rand((), generator=generator))
        drawn = torch.searchsorted(self.bounds, points, right=True).clamp_(max=num_items - 1)
        items, index = torch.cat([certain, drawn]).unique(return_inverse=True)
        correction = -self.probability[items].log()
        correction[index[: certain.numel()]] = 0

        filler = 0 if items.numel() == num_items else -items.numel() % _SIZE_STEP
        spare = torch.randint(num_items, (filler,), generator=generator)
        items = torch.cat([items, spare.to(device)])
        correction = torch.cat([correction, correction.new_full((filler,), SKIPPED)])
        items, order = items.sort(stable=True)  # So a search finds an item before its filler twin.
        return Sample(items, correction[order])

    def forward(self, encoding: Encoding, target: Tensor) -> Tensor:
        if encoding.correction is None:
            raise ValueError("the encoding must hold the items and the correction of a draw()")
        return super().forward(encoding, target)


def auto_softmax(info: DatasetInfo, sample_above: int | None = 200_000) -> SoftmaxLoss:
    """The full softmax, or the sampled one for a catalogue of more than ``sample_above`` items."""
    if sample_above is not None and sample_above < 1:
        raise ValueError(f"sample_above must be above 0, not {sample_above}")
    if sample_above is not None and info.num_items > sample_above:
        return SampledSoftmaxLoss(info=info)
    return SoftmaxLoss()
