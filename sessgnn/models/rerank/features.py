"""Signals from the features of items and of clicks. With none in the data, they are empty."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sessgnn.info import DatasetInfo
from sessgnn.models.rerank.signal import MAX_CLICKS, NONE, Prefixes, Signal, side_by_side

_ITEMS_COMPARED = 8
# A fixed number, so that an update may bring new ones. Later types share the last.
_EVENT_TYPES = 8


class ItemLikeness(Signal):
    """For each item feature, how like the session's latest items a candidate is."""

    def __init__(self, info: DatasetInfo) -> None:
        super().__init__()
        self.features = [_comparable(info, name) for name in info.item_features]
        self.width = 4 * len(self.features)

    def forward(self, prefixes: Prefixes, items: Tensor) -> Tensor:
        own, since = (rows[:, :_ITEMS_COMPARED] for rows in (prefixes.distinct, prefixes.since))
        is_other = (own != NONE).unsqueeze(1) & (own.unsqueeze(1) != items.unsqueeze(2))
        weight = F.normalize(0.7**since * (own != NONE), p=1).unsqueeze(1)
        columns = []
        for values in self.features:
            likeness, itself = _compare(values[items], values[own])
            columns += [(likeness * weight).sum(2), likeness[..., 0]]
            columns += [(likeness * is_other).amax(2), itself]
        return side_by_side(items, columns)


def _comparable(info: DatasetInfo, name: str) -> Tensor:
    """A category as one tag, a number as its quantile, and a vector at unit length."""
    values = info.item_features[name]
    if not values.is_floating_point():
        return values.view(len(values), -1)
    if values.dim() == 2:
        return F.normalize(values.float())
    knots = values.new_tensor(info.feature_values[name] or [0.0])
    return (torch.searchsorted(knots, values) / len(knots)).masked_fill(values.isnan(), torch.nan)


def _compare(candidates: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
    """``[B, C, D]`` Each candidate's likeness to each item, and ``[B, C]`` a number of its own."""
    if candidates.dim() == 2:
        distance = (candidates.unsqueeze(2) - own.unsqueeze(1)).abs()
        return (1 - distance).nan_to_num(0), candidates.nan_to_num(-1)
    if candidates.is_floating_point():
        return candidates @ own.mT, candidates.any(2)
    tags = (candidates > 0).sum(2)
    shared = torch.zeros(*tags.shape, own.size(1))
    for tag in candidates.unbind(2):
        shared += (tag[:, :, None, None] == own.unsqueeze(1)).any(3) & (tag > 0).unsqueeze(2)
    return shared / tags.clamp(min=1).unsqueeze(2), tags.log1p()


class ClickDetails(Signal):
    """With which events the session met a candidate, how long it stayed on it, and how long ago.
    And the same of the last click."""

    def __init__(self, info: DatasetInfo) -> None:
        super().__init__()
        self.names = info.click_features
        self.width = sum({"event": 1 + 2 * _EVENT_TYPES, "gap": 4}[name] for name in self.names)

    def forward(self, prefixes: Prefixes, items: Tensor) -> Tensor:
        matches = (items.unsqueeze(2) == prefixes.clicks.unsqueeze(1)).float()
        columns = []
        if "gap" in self.names:
            gap = prefixes.column("gap").float()
            dwell = F.pad(gap.clamp(min=0), (1, -1))
            sums = matches @ torch.stack([dwell, (-dwell.cumsum(1) / 300).exp()], 2)
            is_known = gap[:, :1] >= 0
            columns += [sums.log1p(), gap[:, :1].clamp(min=0).log1p(), is_known]
        if "event" in self.names:
            code = prefixes.column("event").clamp(max=_EVENT_TYPES - 1) + 1
            events = F.one_hot(code, _EVENT_TYPES + 1)[..., 1:].float()
            sums = matches @ (events * 0.9 ** torch.arange(MAX_CLICKS).unsqueeze(1))
            columns += [sums.sum(2).log1p(), sums.log1p(), events[:, :1]]
        return side_by_side(items, columns)
