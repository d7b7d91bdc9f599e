import numpy as np

# The share of the draws that ignores the batch's topics. It keeps every item's chance above 0.
_ANY_TOPIC = 0.3


class ItemSampler:
    """Draws ``count`` items without replacement, on the host. An item's ``probability`` of being
    among them is proportional to its clicks to the ``power``, and at most 1."""

    def __init__(self, clicks: np.ndarray, power: float, count: int) -> None:
        if clicks.any():  # The items with no click come last, and are never drawn.
            clicks = clicks[: clicks.nonzero()[0][-1] + 1]
        weight = clicks.clip(min=1).astype(float) ** power
        self.count = count = min(count, len(weight))
        ranked = np.sort(weight)
        factors = (count - np.arange(count)) / ranked.cumsum()[::-1][:count]
        factor = factors[(factors * ranked[::-1][:count] <= 1 + 1e-9).argmax()]
        self.probability = (weight * factor).clip(max=1)
        self.group(np.zeros(len(weight), int))

    def group(self, topics: np.ndarray) -> None:
        """From now on, most draws go to the topics of the items that are certain."""
        self._topic = topics[: len(self.probability)] * (self.count < len(self.probability))
        self._by_topic = self._topic.argsort(kind="stable")
        self._bounds = self.probability[self._by_topic].cumsum()
        self._mass = np.bincount(self._topic, self.probability)

    def draw(self, certain: np.ndarray, offset: float) -> tuple[np.ndarray, np.ndarray]:
        """The ascending items, with those that are ``certain``, and the probability that each had.
        All randomness is in the ``offset``, which must be uniform from 0 to 1."""
        certain, mass = _distinct(certain), self._mass
        rate = np.ones_like(mass)
        if len(certain):
            share = np.bincount(self._topic[certain], minlength=len(mass)) / len(certain)
            rate = _ANY_TOPIC + (1 - _ANY_TOPIC) * share * self.count / mass.clip(min=1e-30)
        # Evenly spaced points on the cumulative sum hit each item with exactly its probability.
        # A topic's rate stretches its part of that sum.
        stretched, ends = (np.append(0, part.cumsum()) for part in (rate * mass, mass))
        points = np.interp(np.arange(self.count) + offset, stretched, ends)
        drawn = self._by_topic[self._bounds[:-1].searchsorted(points, side="right")]
        items = _distinct(np.concatenate([certain, drawn]))
        inclusion = (self.probability[items] * rate[self._topic[items]]).clip(max=1)
        inclusion[items.searchsorted(certain)] = 1
        return items, inclusion


def _distinct(items: np.ndarray) -> np.ndarray:
    """As ``np.unique``, which hashes, and takes several times as long."""
    items = np.sort(items)
    return items[np.diff(items, prepend=-1) > 0]
