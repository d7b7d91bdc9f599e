"""Each public layer's forward and backward pass in fp32, beside the nearest stock layer."""

from collections.abc import Callable
from itertools import product
from typing import Any

import torch
from torch.nn import GRU, Module, TransformerEncoderLayer
from torch.nn.utils.rnn import pack_sequence
from torch.utils._pytree import tree_leaves
from torch_geometric import nn as pyg
from torch_geometric.utils import to_dense_batch

from benchmarks.contenders import sample_batch
from benchmarks.layer_cases import CASES, Case, Inputs
from benchmarks.results import Rows
from benchmarks.timing import milliseconds

DIM = 100


def _padded(i: Inputs) -> tuple[Any, ...]:
    x, mask = to_dense_batch(i.nodes.detach(), i.graph.batch)
    return x.requires_grad_(), None, ~mask


def _attention_pool(dim: int) -> Module:
    gate = [torch.nn.Linear(dim, dim), torch.nn.Sigmoid(), torch.nn.Linear(dim, 1)]
    return pyg.AttentionalAggregation(torch.nn.Sequential(*gate))


_POOL: Case = (_attention_pool, lambda i: (i.clicks, torch.repeat_interleave(i.count)))
_STOCK: dict[str, Case] = {
    "ClickAttention": _POOL,
    "SoftAttentionReadout": _POOL,
    "StarReadout": _POOL,
    "ContextAttentionConv": (
        lambda d: pyg.GATv2Conv(d, d, edge_dim=1, add_self_loops=False),
        lambda i: (i.nodes, i.edges, i.graph.edge_weight),
    ),
    "EdgeOrderConv": (
        lambda d: pyg.SAGEConv(d, d, "lstm"),
        lambda i: (i.nodes, i.lossless.edge_index[:, i.lossless.edge_index[1].argsort()]),
    ),
    "GatedSessionConv": (lambda d: pyg.GatedGraphConv(d, 1), CASES["GatedSessionConv"][1]),
    "ItemGraphConv": (lambda d: pyg.GCNConv(d, d), CASES["ItemGraphConv"][1]),
    "RelationAttentionConv": (lambda d: pyg.RGATConv(d, d, 4), CASES["RelationAttentionConv"][1]),
    "SelfAttentionConv": (
        lambda d: TransformerEncoderLayer(d, 1, 4 * d, 0.0, batch_first=True),
        _padded,
    ),
    "SequenceGRU": (
        lambda d: GRU(d, d),
        lambda i: (pack_sequence(list(i.clicks.detach().split(i.count.tolist())), False),),
    ),
    "SessionGraphConv": (lambda d: pyg.GCNConv(d, d), CASES["SessionGraphConv"][1]),
    "SessionHypergraphConv": (
        lambda d: pyg.HypergraphConv(d, d),
        CASES["SessionHypergraphConv"][1],
    ),
    "ShortcutAttentionConv": (
        lambda d: pyg.GATv2Conv(d, d, add_self_loops=False),
        CASES["ShortcutAttentionConv"][1],
    ),
    "StarGraphConv": (lambda d: pyg.GatedGraphConv(d, 1), CASES["GatedSessionConv"][1]),
}


def both_passes(layer: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[[], None]:
    return lambda: tree_leaves(layer(*arguments))[0].sum().backward()


def measure(rounds: int) -> Rows:
    sizes, rows = {size: Inputs(sample_batch(size), DIM) for size in (32, 1024)}, []
    for name, case in CASES.items():
        row: dict[str, Any] = {"Layer": f"`{name}`", "Stock": None}
        cases = {"ms": case} | ({"Stock ms": _STOCK[name]} if name in _STOCK else {})
        for (size, inputs), (title, (make, arguments)) in product(sizes.items(), cases.items()):
            layer = make(DIM)
            row[f"{title}, {size:,}"] = milliseconds(both_passes(layer, arguments(inputs)), rounds)
        if name in _STOCK:
            row["Stock"] = f"`{type(layer).__name__}`"
        rows.append(row)
    return rows
