import torch
from torch import Tensor

from sessgnn.models.rerank.signal import MAX_CLICKS, NONE, Prefixes, Signal, side_by_side


class Repeats(Signal):
    """How often, how lately and in what pattern the session holds an item, and how much it repeats
    itself at all. It proposes the session's own items."""

    width = 20

    def propose(self, prefixes: Prefixes) -> Tensor:
        return prefixes.distinct

    def forward(self, prefixes: Prefixes, items: Tensor) -> Tensor:
        length = prefixes.sessions.length.clamp(max=MAX_CLICKS).unsqueeze(1)
        clicks = prefixes.clicks[:, : max(int(length.max()), 3)]
        back = torch.arange(clicks.size(1)).expand_as(clicks)
        is_last_item = clicks == clicks[:, :1]
        earlier = torch.nn.functional.pad(clicks[:, 1:], (0, 1), value=NONE)
        is_doubled = (clicks == earlier) & (clicks != NONE)
        weights = [
            0.8**back,
            0.5**back,
            back >= 0,
            *(back == step for step in range(3)),
            back == length - 1,
            earlier == clicks[:, :1],  # It followed the last item before.
            is_last_item.roll(1, 1) & (back > 0),  # It led to the last item.
            is_doubled,
        ]
        matches = (items.unsqueeze(2) == clicks.unsqueeze(1)).float()
        sums = matches @ torch.stack([weight.float() for weight in weights], 2)
        count = sums[..., 2]
        latest = (matches / (1 + back.unsqueeze(1))).amax(2)
        oldest = (matches * (1 + back.unsqueeze(1))).amax(2)
        distinct = (prefixes.distinct != NONE).sum(1, keepdim=True)
        return side_by_side(
            items,
            [
                (sums[..., 0] * 100).log1p(),
                sums.log1p(),
                latest,
                oldest.log1p(),
                count / length,
                count > 0,
                length.log(),
                distinct / length,
                is_last_item.sum(1, keepdim=True).log(),
                is_doubled[:, :1],
                is_doubled.sum(1, keepdim=True) / length,
            ],
        )
