from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import cumsum, scatter

from sessgnn.compute import SKIPPED, Encoding, usual_size
from sessgnn.info import DatasetInfo
from sessgnn.losses.softmax import SoftmaxLoss

# The share of the draws that ignores the batch's topics, which bounds the correction.
_ANY_TOPIC = 0.3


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

    Most of that denominator comes from a few items near the session's own. So after
    :meth:`observe_topics`, most draws go to the topics of the batch's clicks.

    Give it ``info``, or call :meth:`observe` once. In each step, call :meth:`draw`, encode with the
    sample's items and ``correction``, and pass each target's index in the sample.

    Args:
        negatives: Items to draw. With the catalogue's size or more, this is the full softmax.
        power: An item's probability is proportional to its clicks to this power; 0 is uniform.
        info: Gives those clicks.
    """

    probability: Tensor
    topic: Tensor
    by_topic: Tensor
    bounds: Tensor
    topic_bounds: Tensor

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
        self.register_buffer("probability", probability, persistent=False)
        self.observe_topics(torch.zeros_like(probability, dtype=torch.long), 1)

    def observe_topics(self, topics: Tensor, count: int | None = None) -> None:
        """Takes each item's topic, from 0 to below ``count``."""
        topic, probability = topics[: len(self.probability)], self.probability
        by_topic = topic.argsort(stable=True)
        buffers = {
            "topic": topic,
            "by_topic": by_topic,
            "bounds": probability[by_topic].cumsum(0),
            "topic_bounds": cumsum(scatter(probability, topic, dim_size=count)),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def draw(self, certain: Tensor, generator: torch.Generator | None = None) -> Sample:
        """A sample that includes the items ``certain``: the batch's clicks and targets. The
        ``generator`` is a CPU's."""
        num_items, certain = self.probability.numel(), certain.unique()
        rate = self._rates(certain)
        drawn = self._draw_at(rate, float(torch.rand((), generator=generator)))
        items, index = torch.cat([certain, drawn]).unique(return_inverse=True)
        inclusion = (self.probability[items] * rate[self.topic[items]]).clamp_(max=1)
        correction = inclusion.log_().neg_().float().index_fill_(0, index[: len(certain)], 0)

        # Sizes are rounded up, because oneDNN compiles a kernel for each new shape.
        filler = 0 if len(items) == num_items else usual_size(len(items)) - len(items)
        spare = torch.randint(num_items, (filler,), generator=generator)
        items = torch.cat([items, spare.to(items.device)])
        correction = torch.cat([correction, correction.new_full((filler,), SKIPPED)])
        items, order = items.sort(stable=True)  # So a search finds an item before its filler twin.
        return Sample(items, correction[order])

    def _rates(self, certain: Tensor) -> Tensor:
        """For each topic, the factor on its items' ``probability``."""
        mass = self.topic_bounds.diff()
        if len(certain) == 0 or self.negatives >= len(self.probability):
            return torch.ones_like(mass)
        share = self.topic[certain].bincount(minlength=len(mass)).double() / len(certain)
        return _ANY_TOPIC + (1 - _ANY_TOPIC) * share * mass.sum() / mass.clamp(min=1e-30)

    def _draw_at(self, rate: Tensor, offset: float) -> Tensor:
        """Evenly spaced points on the cumulative sum hit each item with exactly its probability."""
        num_items, stretched = len(self.probability), cumsum(rate * self.topic_bounds.diff())
        count = min(self.negatives, num_items)
        points = torch.arange(count, device=rate.device, dtype=torch.double) + offset
        topic = torch.searchsorted(stretched[1:-1], points, right=True)
        points = self.topic_bounds[topic] + (points - stretched[topic]) / rate[topic]
        return self.by_topic[torch.searchsorted(self.bounds[:-1], points, right=True)]

    def forward(self, encoding: Encoding, target: Tensor) -> Tensor:
        if encoding.correction is None:
            raise ValueError("the encoding must hold the items and the correction of a draw()")
        return super().forward(encoding, target)


def auto_softmax(
    info: DatasetInfo,
    sample_above: int | None = 200_000,
    negatives: int = 4096,
    takes_samples: bool = True,
) -> SoftmaxLoss:
    """The sampled softmax for a catalogue of more than ``sample_above`` items, if the model
    ``takes_samples``. Else the full one."""
    if sample_above is not None and sample_above < 1:
        raise ValueError(f"sample_above must be above 0, not {sample_above}")
    if takes_samples and sample_above is not None and info.num_items > sample_above:
        return SampledSoftmaxLoss(negatives, info=info)
    return SoftmaxLoss()
