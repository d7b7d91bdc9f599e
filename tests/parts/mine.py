"""A user's file. Tests copy it into a folder of its own, where nothing is installed."""

from __future__ import annotations

import random
from os import getcwd  # noqa: F401 (an edited model.json tries to reach it)
from pathlib import Path  # noqa: F401 (and this)

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GraphNorm, MessagePassing
from torch_geometric.utils import scatter

from sessgnn import DatasetInfo
from sessgnn.losses import Encoding
from sessgnn.models import (
    SGNNHN,
    EmbeddingModel,
    Layer,
    Model,
    Scorer,
    SessionModel,
    apply_layers,
    make_layer,
)
from sessgnn.nn import GatedSessionConv
from sessgnn.transforms import ToClickSequence, ToItemGraph, ToSessionGraph

STRETCH = 1.0


def last(x, graph):
    return STRETCH * x.index_select(0, graph.click_count.cumsum(0) - 1)


class Last(EmbeddingModel):
    """Never calls initialize."""

    def __init__(
        self, num_items: int, dim: int = 16, shift: float = 0.5, sizes: tuple[int, int] = (1, 2)
    ):
        super().__init__(num_items, dim, ToClickSequence(5), similarity="cosine", scale=8.0)
        self.shift, self.sizes = shift, sizes
        self.lin = nn.Linear(dim, dim)

    def encode(self, x, graph):
        return self.lin(last(x, graph)) + self.shift


class NoOffset(Last):
    def encode(self, x, graph):
        return x[graph.click_count - 1]


class Caching(Last):
    """Stands for a model that fills a cache the first time it is scored."""

    calls_in_eval = 0

    def encode(self, x, graph):
        self.calls_in_eval += not self.training
        return super().encode(x, graph)


class Normed(Last):
    def __init__(self, num_items: int, dim: int = 16):
        super().__init__(num_items, dim)
        self.norm = nn.BatchNorm1d(dim)
        self.tied = nn.Linear(dim, dim)
        self.tied.weight = self.lin.weight
        self.scale = nn.Parameter(torch.tensor(8.0))

    def encode(self, x, graph):
        return self.tied(super().encode(self.norm(x), graph))


class GlobalGraph(Last):
    def __init__(self, num_items: int, info: DatasetInfo, kept_as: str = "none"):
        super().__init__(num_items)
        self.kept_as = kept_as
        self.rarity = 1 / info.popularity.float().unsqueeze(1)
        if kept_as in ("none", "sparse"):
            self.register_buffer("edges", None)
        elif kept_as in ("empty", "not_persistent"):
            self.register_buffer("edges", torch.empty(2, 0).long(), persistent=kept_as == "empty")
        elif kept_as == "attribute":
            self.edges = torch.empty(2, 0).long()

    def observe(self, sessions):
        size = len(self.rarity)
        edges = ToItemGraph(size)(sessions).edge_index
        if self.kept_as == "sparse":
            ones = torch.ones(edges.size(1))
            edges = torch.sparse_coo_tensor(edges, ones, (size, size), check_invariants=True)
        if self.kept_as == "late":
            self.register_buffer("edges", edges)
        self.edges = edges

    def encode(self, x, graph):
        edges = self.edges.coalesce().indices() if self.edges.is_sparse else self.edges
        table = self.item_embedding
        successors = scatter(table.index_select(0, edges[1]), edges[0], dim_size=len(table))
        return last(x + (successors * self.rarity).index_select(0, graph.x), graph)


class Stack(EmbeddingModel):
    def __init__(self, num_items, dim=16, layer: Layer = GatedSessionConv, pools_batch=False):
        super().__init__(num_items, dim, ToSessionGraph(10))
        self.layers = nn.ModuleList(make_layer(layer, dim) for _ in range(2))
        self.norm, self.pools_batch = GraphNorm(dim), pools_batch
        self.initialize(dim)

    def encode(self, x, graph):
        x = x + self.norm(
            apply_layers(self.layers, x, graph)[0], None if self.pools_batch else graph.batch
        )
        return last(x.index_select(0, graph.click_index), graph)


class TwoTables(SessionModel):
    def __init__(self, num_items: int, dim: int = 16):
        super().__init__()
        self.dim, self.transform = dim, ToClickSequence(1)
        self.inputs, self.outputs = nn.Embedding(num_items, dim), nn.Embedding(num_items, dim)

    def forward(self, graph):
        return Encoding(self.inputs(graph.x), self.outputs.weight.tanh())


class Subclass(SGNNHN):
    def __init__(self, num_items: int, factor: float = 2.0, **options):
        super().__init__(num_items, **options)
        self.factor = factor

    def encode(self, x, graph):
        return super().encode(self.factor * x, graph)


class Rarest(Model):
    def __init__(self, info):
        super().__init__()
        self.popularity = info.popularity

    def scorer(self):
        return RarestScorer(self.popularity)


class RarestScorer(Scorer):
    def __init__(self, popularity):
        self.scores = -popularity.float()

    def __call__(self, sessions):
        return lambda which: self.scores[which].repeat(len(sessions.length), 1)


class MeanConv(MessagePassing):
    def __init__(self, channels: int, keep: float = 0.5):
        super().__init__(aggr="mean")
        self.keep = keep
        self.weight = nn.Parameter(torch.Tensor(channels, channels))

    def forward(self, x, edge_index, edge_gap=None):
        scale = 1 if edge_gap is None else edge_gap.new_tensor(2.0)
        return self.keep * x + scale * self.propagate(edge_index, x=x @ self.weight)


class Gaps:
    """Gives a new Data, with no clicks."""

    def __call__(self, graph):
        kept = {
            key: graph[key] for key in ("x", "edge_index", "click_index", "click_count", "batch")
        }
        return Data(**kept, edge_gap=torch.ones(graph.edge_index.size(1)))


def drop_edges(graph):
    graph.edge_index = graph.edge_index[:, torch.rand(graph.edge_index.size(1)) < 0.5]
    return graph


class AlwaysDrop:
    def __call__(self, graph):
        return drop_edges(graph)


class DropInTraining(nn.Module):
    def forward(self, graph):
        return drop_edges(graph) if self.training else graph


class Projected(nn.Module):
    """Has weights, a running buffer, and draws from all three generators."""

    def __init__(self, dim: int, hidden: int = 8):
        super().__init__()
        self.head = nn.Linear(dim, hidden)
        self.anchor = nn.Parameter(torch.empty(hidden))
        self.register_buffer("centre", torch.zeros(hidden), persistent=False)

    def forward(self, encoding, target):
        z = self.head(encoding.encode(encoding.batch).session_vectors()) - self.centre
        self.centre = self.centre + 0.1 * z.detach().mean(0)
        noise = random.random() + np.random.rand() + torch.rand(())
        return {"loss": (z - noise * self.anchor).square().mean(), "spread": z.std(0).mean()}


class Anchored(nn.Module):
    def __init__(self, dim: int):
        super().__init__()
        self.head = nn.Linear(dim, 4)

    def forward(self, encoding, target):
        return (self.head(encoding.session_vectors()) - 1).square().mean()


class Smoothed(nn.Module):
    def __init__(self, smoothing: float = 0.1):
        super().__init__()
        self.smoothing = smoothing

    def forward(self, encoding, target):
        return F.cross_entropy(encoding.logits(), target, label_smoothing=self.smoothing)


class Pairwise(nn.Module):
    def forward(self, encoding, target):
        other = torch.randint_like(target, len(encoding.items))
        gap = encoding.item_vectors(target) - encoding.item_vectors(other)
        return F.softplus(-(encoding.queries() * gap).sum(1)).mean()
