import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.info import DatasetInfo
from sessgnn.models.rerank.signal import Prefixes, Proposals, Signal, recency, side_by_side
from sessgnn.transforms.indexing import positions, session_items

_DECAYS = (0.2, torch.inf, 0.04, 0.008)
_HABITS = 4


class Trends(Signal):
    """An item's clicks, in all and lately; when it was first and last clicked; and how often it
    opens a session, ends one, or is clicked again. The same of the session's last item.

    Args:
        num_items: Size of the catalogue.
        proposals: How many of the items that are popular now to make candidates.
    """

    width = 2 * (len(_DECAYS) + _HABITS + 2) + 2
    counts: Tensor
    seen: Tensor
    popular: Tensor
    total: Tensor

    def __init__(self, num_items: int, proposals: Proposals = 4) -> None:
        super().__init__()
        self.num_items = num_items
        self.proposals = proposals
        self.register_buffer("total", torch.tensor(1))
        self._forget()

    def _forget(self) -> None:
        self.register_buffer("counts", torch.zeros(0, len(_DECAYS) + _HABITS))
        self.register_buffer("seen", torch.zeros(0, 2, dtype=torch.long))
        self.register_buffer("popular", torch.zeros(0, dtype=torch.long))

    def observe(self, sessions: Data) -> None:
        self._forget()
        self._add(sessions, len(sessions.clicks))

    def observe_more(self, sessions: Data, info: DatasetInfo) -> None:
        self._add(sessions, int(info.popularity.sum()))

    def _add(self, sessions: Data, total: int) -> None:
        clicks, length = sessions.clicks, sessions.length
        position = positions(length, len(clicks))
        *_, pair = session_items(clicks, torch.repeat_interleave(length))
        habits = [
            position == 0,
            position.roll(-1) == 0,
            (clicks == clicks.roll(1)) & (position > 0),
            1 - 1 / pair.bincount()[pair],
        ]
        weights, fading = recency(len(clicks), total, _DECAYS)
        grown = (0, 0, 0, self.num_items - len(self.counts))
        counts, seen = F.pad(self.counts, grown), F.pad(self.seen, grown)
        counts[:, : len(_DECAYS)] *= fading
        self.counts = counts.index_add(0, clicks, torch.column_stack([weights, *habits]))

        # In clicks before the end of the log, of an item's first click and of its last.
        age = torch.arange(len(clicks), 0, -1)
        first, last = (seen + len(clicks) * (seen > 0)).unbind(1)
        first = first.scatter_reduce(0, clicks, age, "amax")
        last = last.scatter_reduce(0, clicks, age, "amin", include_self=False)
        self.seen, self.total = torch.stack([first, last], 1), torch.tensor(total)
        self.popular = self.counts[:, 0].argsort(descending=True, stable=True)[: self.proposals]

    def propose(self, prefixes: Prefixes) -> Tensor:
        return self.popular.expand(len(prefixes.clicks), -1)

    def forward(self, prefixes: Prefixes, items: Tensor) -> Tensor:
        both = torch.cat([prefixes.clicks[:, :1], items], 1)
        clicks, habits = self.counts[both].split([len(_DECAYS), _HABITS], 2)
        age = self.seen[both] / self.total
        rates = (habits + 0.2) / (clicks[..., 1:2] + 2)
        features = torch.cat([(clicks + 0.1).log(), rates.log(), (age + 1e-3).log()], 2)
        apart = ((age[:, 1:] - age[:, :1]).abs() + 1e-5).log()
        return side_by_side(items, [features[:, 1:], features[:, :1], apart])
