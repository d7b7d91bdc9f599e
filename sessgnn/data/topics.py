"""Which items go together, from the sessions that they share."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array, diags_array
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.transforms import History

_MAX_CLICKS = 50
_TOPICS, _WIDTH, _HOPS, _ROUNDS = 128, 48, 8, 6
_ITEMS_AT_ONCE = 1 << 14


class SharedSessions:
    """Spreads vectors of the ``clicked`` items over their sessions."""

    def __init__(self, sessions: Data) -> None:
        history = History.of(sessions, _MAX_CLICKS)
        self.clicked, column = history.item.unique(return_inverse=True)
        entries = (np.ones(len(column), np.float32), (history.row.numpy(), column.numpy()))
        self._members = csr_array(entries, (len(history.length), len(self.clicked)))
        self._means = diags_array(1 / self._members.sum(1)) @ self._members

    def spread(self, x: Tensor) -> Tensor:
        """For each item the sum of its sessions' mean vectors, centred and at unit length."""
        x = F.normalize(torch.from_numpy(self._members.T @ (self._means @ x.numpy())))
        return F.normalize(x - x.mean(0))


def item_topics(sessions: Data, num_items: int, seed: int = 0) -> Tensor:
    """``[N]`` A topic for each item, such that most sessions keep to few: k-means on random vectors
    that have spread over the sessions. An item with no click has topic 0."""
    shared, generator = SharedSessions(sessions), torch.Generator().manual_seed(seed)
    x = torch.randn(len(shared.clicked), _WIDTH, generator=generator)
    for _ in range(_HOPS):
        x = shared.spread(x)
    centres = x[torch.randperm(len(x), generator=generator)[:_TOPICS]]
    for _ in range(_ROUNDS):
        topic = torch.cat([(part @ centres.T).max(1).indices for part in x.split(_ITEMS_AT_ONCE)])
        centres = F.normalize(torch.zeros_like(centres).index_add_(0, topic, x))
    return topic.new_zeros(num_items).index_copy_(0, shared.clicked, topic)
