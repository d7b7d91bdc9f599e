import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding, Linear, Module, ReLU, Sequential
from torch_geometric.nn.inits import reset

from sessgnn.transforms.history import History

# Counts are exact up to 24, and then share a bucket with those within a fifth of them.
_EXACT, _BUCKETS_PER_DOUBLING, _BUCKETS = 24, 4, 40
_COUNTS, _SHARES = 5, 4


class RepeatHead(Module):
    """A bonus for the logit of each item that a session already holds.

    A small network reads how long ago and how often the item was clicked, how often it followed
    the session's latest item, and how long and how repetitive the session is.

    Args:
        channels: Size of the session and item vectors.
        hidden: Width of the network.
        vectors: Whether it also reads the session's vector, the item's, and their product.

    Shapes:
        - **input:** a ``History`` of ``M`` pairs; ``session [B, channels]``; ``item [M, channels]``
        - **output:** ``[M]``
    """

    def __init__(self, channels: int, hidden: int = 64, vectors: bool = True) -> None:
        super().__init__()
        self.channels = channels
        self.hidden = hidden
        self.vectors = vectors
        self.buckets = Embedding(_COUNTS * _BUCKETS, hidden)
        self.lin_numbers = Linear(_COUNTS + _SHARES, hidden)
        if vectors:
            self.lin_session = Linear(channels, hidden, bias=False)
            self.lin_pair = Linear(2 * channels, hidden, bias=False)
        self.network = Sequential(ReLU(), Linear(hidden, hidden), ReLU(), Linear(hidden, 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)
        torch.nn.init.normal_(self.buckets.weight, std=0.02)

    def forward(self, history: History, session: Tensor, item: Tensor) -> Tensor:
        length = history.length[history.row]
        counts = [history.since_last, history.since_first, history.count, history.follows, length]
        counted = torch.stack(counts, dim=1)
        distinct = torch.zeros_like(history.length).index_add_(
            0, history.row, torch.ones_like(history.row)
        )
        times_latest = torch.zeros_like(history.length).index_add_(
            0, history.row, history.count * (history.since_last == 0)
        )
        shares = [
            history.count / length,
            history.since_last / length,
            distinct[history.row] / length,
            1 / times_latest[history.row],
        ]
        numbers = torch.cat([counted.log1p(), torch.stack(shares, dim=1)], dim=1)
        x = self.lin_numbers(numbers.to(item.dtype))
        x = x + F.embedding_bag(_buckets(counted), self.buckets.weight, mode="sum")
        if self.vectors:
            session, item = (F.layer_norm(v, (self.channels,)) for v in (session, item))
            pair = torch.cat([item, item * session.index_select(0, history.row)], dim=1)
            x = x + self.lin_pair(pair) + self.lin_session(session).index_select(0, history.row)
        return self.network(x).squeeze(1)

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"{name}({self.channels}, hidden={self.hidden}, vectors={self.vectors})"


def _buckets(counts: Tensor) -> Tensor:
    beyond = _BUCKETS_PER_DOUBLING * (counts.clamp(min=_EXACT) / _EXACT).log2()
    bucket = (counts.clamp(max=_EXACT) + beyond.long()).clamp(max=_BUCKETS - 1)
    return bucket + _BUCKETS * torch.arange(_COUNTS, device=counts.device)
