from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.data import Data

from sessgnn import compute
from sessgnn.compute import (
    Encoding,
    Intents,
    Similarity,
    candidate_index,
    junction,
    normalize,
    product_dtype,
    split_table,
)
from sessgnn.errors import SessgnnError
from sessgnn.models.base import SessionModel
from sessgnn.models.filler import round_up
from sessgnn.transforms import indexing

Interaction = Callable[[Tensor], Tensor]


class EmbeddingModel(SessionModel):
    """A model with one table of item vectors, which it both reads and scores against. A subclass
    gives :meth:`encode`, and may call ``initialize`` once its layers exist.

    Args:
        num_items: Size of the catalogue. Item ids run from 0.
        dim: Width of every vector.
        transform: Gives ``x``, the item id of each node, and ``click_count``.
        dropout: Dropout on the embeddings on the way in.
        similarity: How a session vector and an item are compared.
        scale: The factor from similarity to logit.
        normalize_inputs: Normalise embeddings on the way in too.
        item_dropout: Dropout on the items that are scored.
    """

    takes_samples = takes_features = True

    shares_vectors = False
    """Whether ``encode`` gives ``x`` unchanged to ``apply_layers``. In training, an item's nodes
    may then share their dropout, and a ``vector_id``. A subclass does not inherit it."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.shares_vectors = vars(cls).get("shares_vectors", False)

    def __init__(
        self,
        num_items: int,
        dim: int,
        transform: Callable[[Data], Data],
        dropout: float = 0.0,
        similarity: Similarity = "dot",
        scale: float = 1.0,
        normalize_inputs: bool = False,
        item_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dim = dim
        self.transform = transform
        self.dropout = dropout
        self.similarity = similarity
        self.scale = scale
        self.normalize_inputs = normalize_inputs
        self._item_dropout = item_dropout
        self.item_embedding = Parameter(torch.empty(num_items, dim))
        self._encoded_items: tuple[list[tuple[int, int]], Tensor] | None = None

    @abstractmethod
    def encode(self, x: Tensor, graph: Data) -> Tensor | Intents | tuple[Tensor, Interaction]:
        """``[B, dim]`` session vectors, or ``Intents``, from the embeddings ``x`` of the nodes of
        ``graph``; and the ``Encoding.interaction``, if there is one."""

    def forward(self, graph: Data) -> Encoding:
        table = self._catalogue() if graph.candidates is None else self.embed(graph.candidates)
        table, items = split_table(table)
        encoder = partial(self._encode_with, table, junction(self.drop(items, self._item_dropout)))
        return replace(encoder(graph), encoder=encoder)

    def embed(self, items: Tensor, sparse: bool = True) -> Tensor:
        """Those items' vectors, with their features."""
        vectors = F.embedding(items, self.item_embedding, sparse=sparse)
        features = self.feature_encoder
        return features(vectors, items) if features and features.has_item_features else vectors

    def _catalogue(self) -> Tensor:
        features, table = self.feature_encoder, self.item_embedding
        if features is None or not features.has_item_features:
            return table
        if self.training:  # An item with no click would be a negative in every step.
            return features(table[: features.num_clicked], slice(features.num_clicked))
        if torch.is_grad_enabled():
            return features(table, slice(None))
        versions = [(p.data_ptr(), p._version) for p in (table, *features.parameters())]
        if self._encoded_items is None or self._encoded_items[0] != versions:
            self._encoded_items = versions, features(table, slice(None))
        return self._encoded_items[1]

    def train(self, mode: bool = True) -> Self:
        if mode:  # A fused optimiser's step does not count as a version.
            self._encoded_items = None
        return super().train(mode)

    def _encode_with(self, table: Tensor, items: Tensor, graph: Data) -> Encoding:
        if graph.x is None or "click_count" not in graph:
            raise SessgnnError("The model's transform must give a graph with x and click_count.")
        size, real = graph.click_count.size(0), graph
        graph = round_up(graph, self.filler)
        item = graph.x
        if shares := self._can_share_vectors(graph):
            graph = copy(graph)
            item, graph.vector_id = item.unique(return_inverse=True)
        x = F.embedding(candidate_index(graph, item), table, sparse=True)
        if self.normalize_inputs:
            x = normalize(x, self.similarity)
        if self.feature_encoder is not None:
            x = self.feature_encoder.add_clicks(x, real)
        x = self.drop(x)
        x = x.index_select(0, graph.vector_id) if shares else x
        # Cast once, not in each layer that reads it.
        encoded = self.encode(x.to(product_dtype(x)), graph)
        session, interaction = encoded if isinstance(encoded, tuple) else (encoded, None)
        intents = None
        if isinstance(session, Intents):
            intents = session if graph is real else session.first(size)
            session = session.mean(self.similarity)
        if session.shape != (graph.click_count.size(0), self.dim):
            raise SessgnnError(
                f"{type(self).__name__}.encode must return a vector for each session, "
                f"{[graph.click_count.size(0), self.dim]}, and not {list(session.shape)}."
            )
        encoding = Encoding(session[:size], items, self.similarity, self.scale, intents=intents)
        if interaction is None:
            return encoding
        return replace(encoding, interaction=lambda items: interaction(items)[:size])

    def _can_share_vectors(self, graph: Data) -> bool:
        """It pays only if many histories extend the one before, and it would stall a GPU."""
        if not (self.shares_vectors and self.training and graph.x.is_cpu):
            return False
        differ_by_click = self.feature_encoder is not None and self.feature_encoder.click_tables
        return not differ_by_click and 3 * int((graph.length.diff() == 1).sum()) > len(graph.length)

    def drop(self, x: Tensor, rate: float | None = None) -> Tensor:
        """Dropout while training, by default at the model's rate."""
        return compute.dropout(x, self.dropout if rate is None else rate) if self.training else x


def add_positions(clicks: Tensor, count: Tensor, table: Tensor, reverse: bool = True) -> Tensor:
    position = indexing.positions(count, len(clicks), reverse)
    return clicks + indexing.at_positions(table, position, clicks.dtype)
