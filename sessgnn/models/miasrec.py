from typing import Annotated

import torch
from entmax import entmax15
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from sessgnn.compute import Intents, widen
from sessgnn.models.base import Depth, Length, Rate, Scale, Width
from sessgnn.models.embedding import EmbeddingModel
from sessgnn.models.transformer import Transformer
from sessgnn.nn import Highway
from sessgnn.transforms import ToClickSequence
from sessgnn.transforms.indexing import at_positions, mean_of, positions

# Finite, as entmax takes squares.
_PADDING = -1e4


class MiaSRec(EmbeddingModel):
    """MiaSRec, from Choi et al., `"Multi-intent-aware Session-based Recommendation"
    <https://arxiv.org/abs/2405.00986>`_, SIGIR 2024. The session's mean and its clicks, with their
    positions and frequencies, go through a Transformer and a highway. Entmax picks some of the
    outputs as :class:`Intents`, and a score is ``max_share`` of their highest cosine, plus the rest
    of their mean cosine.

    It cannot train at a third of SGNN-HN's speed: each kept vector is multiplied with every item
    that is scored, and a session keeps nearly one for each click. So its recipe takes the sampled
    softmax.

    As in the authors' code, the projection that entmax reads never learns: there, entmax scales
    vectors that are then normalised. If it learns, by weighting their mean, it soon keeps one
    vector a session, which costs 6 points of HR@20 on Tmall's validation.

    Departures: that projection reads one vector, as the mean beside it adds the same to each;
    vectors that entmax drops, and padding, do not enter the maximum as zeros; the Transformer is
    that of our CORE; a scale of 14 for a temperature of 0.07.
    """

    filler = "many"
    importance: Tensor

    def __init__(
        self,
        num_items: int,
        dim: Width = 100,
        num_layers: Depth = 2,
        heads: PositiveInt = 2,
        max_length: Length = 20,
        max_frequency: Length = 2,
        max_share: Annotated[float, Field(ge=0, lt=1)] = 0.9,
        dropout: Rate = 0.1,
        item_dropout: Rate = 0.1,
        scale: Scale = 14.0,
    ) -> None:
        transform = ToClickSequence(max_length)
        super().__init__(
            num_items, dim, transform, dropout, "cosine", scale, item_dropout=item_dropout
        )
        self.max_length = max_length
        self.max_share = max_share
        self.frequency_embedding = Parameter(torch.empty(max_frequency, dim))
        self.transformer = Transformer(dim, num_layers, heads, max_length + 1, causal=False)
        self.highway = Highway(dim)
        self.register_buffer("importance", 0.02 * torch.randn(dim))
        self.initialize(dim)

    def encode(self, x: Tensor, graph: Data) -> Intents:
        clicks, count = graph.click_count, graph.click_count + 1
        size, total = len(count), len(x) + len(count)
        session = torch.repeat_interleave(count, output_size=total)
        # Each session's mean, and then its clicks from the last to the first.
        position = positions(count, total)
        token = (clicks.cumsum(0)[session] - position).where(position > 0, len(x) + session)
        x = torch.cat([x, mean_of(x, clicks)]).index_select(0, token)
        repeats = torch.cat([_frequencies(graph.x, clicks) - 1, torch.zeros_like(count)])[token]
        described = x + at_positions(self.frequency_embedding, repeats, x.dtype)
        vectors = self.highway(x, self.transformer(described, count))

        importance = (widen(vectors.detach()) * self.importance).sum(1)
        width = self.max_length + 1
        cell = session * width + position
        padded = importance.new_full((size * width,), _PADDING).index_copy(0, cell, importance)
        weight = entmax15(padded.view(size, width)).flatten().index_select(0, cell)
        kept = (weight != 0).nonzero().squeeze(1)
        count = scatter(torch.ones_like(kept), session[kept], dim_size=size)
        return Intents(vectors.index_select(0, kept), count, self.max_share)


def _frequencies(items: Tensor, count: Tensor) -> Tensor:
    """How often each click's item occurs in its session."""
    pair = items * len(count) + torch.repeat_interleave(count, output_size=len(items))
    ordered = pair.sort().values
    return torch.searchsorted(ordered, pair, right=True) - torch.searchsorted(ordered, pair)
