"""How to make each public layer, and its arguments for a batch of sessions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data

from sessgnn import nn, transforms


class Inputs:
    """Every graph of one batch, with random vectors."""

    def __init__(self, sessions: Data, dim: int) -> None:
        self.dim = dim
        self.graph = transforms.ToSessionGraph(20, weighted=True)(sessions)
        self.relations = transforms.ToRelationGraph(20)(sessions)
        self.lossless = transforms.ToLosslessGraph(20)(sessions)
        self.items = transforms.ToItemGraph()(sessions)
        self.hypergraph = transforms.ToHypergraph()(sessions)
        self.overlap = transforms.ToOverlapGraph()(sessions)
        self.history = transforms.History.of(sessions)
        self.count, self.edges = self.graph.click_count, self.graph.edge_index
        self.nodes, self.sessions = self.vectors(len(self.graph.x)), self.vectors(len(self.count))
        self.clicks = self.vectors(len(self.graph.click_index))
        self.catalogue = self.vectors(len(self.items.x))

    def vectors(self, rows: int) -> Tensor:
        return torch.randn(rows, self.dim, requires_grad=True)


Case = tuple[Callable[[int], Module], Callable[[Inputs], tuple[Any, ...]]]

CASES: dict[str, Case] = {
    "AttentionMixer": (nn.AttentionMixer, lambda i: (i.clicks, i.count)),
    "ClickAttention": (nn.ClickAttention, lambda i: (i.clicks, i.count, i.sessions)),
    "ContextAttentionConv": (
        nn.ContextAttentionConv,
        lambda i: (i.nodes, i.edges, i.graph.edge_weight, i.vectors(len(i.nodes))),
    ),
    "EdgeOrderConv": (lambda d: nn.EdgeOrderConv(d, d), lambda i: (i.nodes, i.lossless.edge_index)),
    "GatedSessionConv": (nn.GatedSessionConv, lambda i: (i.nodes, i.edges)),
    "HeteroAttentionConv": (
        nn.HeteroAttentionConv,
        lambda i: (i.nodes, i.relations.edge_index, i.relations.edge_type),
    ),
    "Highway": (nn.Highway, lambda i: (i.nodes, i.vectors(len(i.nodes)))),
    "ItemGraphConv": (
        nn.ItemGraphConv,
        lambda i: (i.catalogue, i.items.edge_index, i.items.edge_weight),
    ),
    "RelationAttentionConv": (
        nn.RelationAttentionConv,
        lambda i: (i.nodes, i.relations.edge_index, i.relations.edge_type),
    ),
    "RepeatHead": (nn.RepeatHead, lambda i: (i.history, i.sessions, i.vectors(len(i.history.row)))),
    "SelfAttentionConv": (nn.SelfAttentionConv, lambda i: (i.nodes, i.graph.batch)),
    "SequenceGRU": (lambda d: nn.SequenceGRU(d, d), lambda i: (i.clicks, i.count)),
    "SessionGraphConv": (
        nn.SessionGraphConv,
        lambda i: (i.sessions, i.overlap.edge_index, i.overlap.edge_weight),
    ),
    "SessionHypergraphConv": (
        lambda _: nn.SessionHypergraphConv(),
        lambda i: (i.catalogue, i.hypergraph.hyperedge_index),
    ),
    "ShortcutAttentionConv": (
        lambda d: nn.ShortcutAttentionConv(d, d),
        lambda i: (i.nodes, i.lossless.shortcut_index),
    ),
    "SoftAttentionReadout": (
        lambda d: nn.SoftAttentionReadout(d, 20),
        lambda i: (i.clicks, i.count),
    ),
    "StarGraphConv": (nn.StarGraphConv, lambda i: (i.nodes, i.edges, i.graph.batch)),
    "StarReadout": (nn.StarReadout, lambda i: (i.clicks, i.count, i.sessions)),
    "TargetAttention": (nn.TargetAttention, lambda i: (i.clicks, i.count, i.vectors(512))),
}
