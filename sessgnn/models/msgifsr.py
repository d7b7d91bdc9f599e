from dataclasses import replace

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import Linear, ModuleList, Parameter, ReLU, Sequential
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from sessgnn.compute import Bonus, Encoding, candidate_index, normalize, widen
from sessgnn.models.base import Depth, Length, Rate, Scale, Width
from sessgnn.models.embedding import EmbeddingModel
from sessgnn.nn import HeteroAttentionConv, SequenceGRU, StarReadout
from sessgnn.transforms import ToIntentUnitGraph
from sessgnn.transforms.indexing import last_of, mean_of


class MSGIFSR(EmbeddingModel):
    """MSGIFSR, from Guo et al., "Learning Multi-granularity Consecutive User Intent Unit for
    Session-based Recommendation", WSDM 2022. Runs of 1 to ``levels`` clicks are the nodes of one
    graph, and each length has its own readout. The items of the graph and all others get a softmax
    each, and a gate shares the probability between the two.

    Departures, from the authors' code: the levels' vectors are mixed, and not their softmaxes, so
    that the catalogue is scored once; all levels share the GRU and the graph layer, which has one
    residual and 2 heads, not 8; a session too short for a level asks with its longest unit; dropout
    is on the embeddings alone; a width of 100, not 256.
    """

    def __init__(
        self,
        num_items: int,
        dim: Width = 100,
        levels: Depth = 2,
        num_layers: Depth = 1,
        heads: PositiveInt = 2,
        max_length: Length = 20,
        dropout: Rate = 0.1,
        scale: Scale = 12.0,
    ) -> None:
        transform = ToIntentUnitGraph(max_length, levels)
        super().__init__(num_items, dim, transform, dropout, "cosine", scale, normalize_inputs=True)
        self.levels = levels
        self.gru = SequenceGRU(dim, dim)
        self.layers = ModuleList(HeteroAttentionConv(dim, heads=heads) for _ in range(num_layers))
        self.readouts = ModuleList(
            StarReadout(dim, star=False, normalize=True) for _ in range(levels)
        )
        self.level_logits = Parameter((torch.arange(levels) == 0).float())
        self.repeat_gate = Sequential(Linear(dim, dim), ReLU(), Linear(dim, 1))
        self.initialize(dim)

    def encode(self, x: Tensor, graph: Data) -> Tensor:
        x, count = self._with_longer_units(x, graph), graph.ptr.diff()
        group, groups = graph.batch * self.levels + graph.unit_length - 1, len(count) * self.levels
        for layer in self.layers:
            means = scatter(x, group, dim_size=groups, reduce="mean").index_select(0, group)
            x = layer(x, graph.edge_index, graph.edge_type) + means
        x = normalize(x, "cosine")
        by_level = [
            readout(x, count, last=x.index_select(0, last))
            for readout, last in zip(self.readouts, graph.last_unit_index, strict=True)
        ]
        vectors = normalize(widen(torch.stack(by_level)), "cosine")
        return (self.level_logits.softmax(0).view(-1, 1, 1) * vectors).sum(0)

    def _with_longer_units(self, x: Tensor, graph: Data) -> Tensor:
        """A unit is the mean of its items, which ignores their order, plus a GRU's last state."""
        members, length = x.index_select(0, graph.member_index), graph.unit_length[graph.unit_index]
        units = mean_of(members, length) + last_of(self.gru(members, length), length)
        return x.index_copy(0, graph.unit_index, normalize(units, "cosine").to(x.dtype))

    def _encode_with(self, table: Tensor, items: Tensor, graph: Data) -> Encoding:
        encoding = super()._encode_with(table, items, graph)
        gate = widen(self.repeat_gate(encoding.session_vectors())).squeeze(1)
        (node,) = (graph.unit_length == 1).nonzero(as_tuple=True)
        item = candidate_index(graph, graph.x[node])
        seen = Bonus(graph.batch[node], item, gate.new_zeros(len(node)))
        return replace(encoding, bonus=seen, gate=gate)
