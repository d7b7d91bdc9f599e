from typing import Any

import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear
from torch_geometric.typing import PairTensor
from torch_geometric.utils import softmax

from sessgnn.nn.base_conv import BaseConv


class HeteroAttentionConv(BaseConv):
    r"""The layer of MSGIFSR, from "Learning Multi-granularity Consecutive User Intent Unit for
    Session-based Recommendation": graph attention within each type of edge :math:`r`, summed over
    the types, and then the maximum over the heads in each channel.

    .. math::
        \mathbf{x}'_i = \mathbf{x}_i + \max_{heads} \sum_r \sum_{j \to_r i} \mathrm{softmax}_j
        \left( \mathrm{LeakyReLU}(\mathbf{a}_r \cdot \mathbf{x}_j + \mathbf{b}_r \cdot \mathbf{x}_i)
        \right) \mathbf{W}_r \mathbf{x}_j

    Args:
        channels: Size of each input and output vector, and of each head.
        num_relations: Types of edge.
        heads: Number of heads.
        **kwargs: Options of ``MessagePassing``. ``aggr`` reduces the attention-weighted messages.

    Shapes:
        - **input:** ``x [V, channels]``, ``edge_index [2, E]``, ``edge_type [E]``
        - **output:** ``[V, channels]``

        ``x`` may be a pair ``(x_source, x_target)``; the output is then for the targets.
    """

    def __init__(
        self, channels: int, num_relations: int = 4, heads: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.node_dim = 0  # Messages have a dimension for the heads.
        self.channels = channels
        self.num_relations = num_relations
        self.heads = heads
        self.lin_value = Linear(channels, num_relations * heads * channels, bias=False)
        self.lin_source = Linear(channels, num_relations * heads, bias=False)
        self.lin_target = Linear(channels, num_relations * heads, bias=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for lin in (self.lin_value, self.lin_source, self.lin_target):
            lin.reset_parameters()

    def forward(self, x: Tensor | PairTensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        source, target = self._pair(x)
        # Rows for each node and type, so that an edge gathers only those of its own type.
        sender, receiver = (self._oriented(edge_index) * self.num_relations + edge_type).unbind()
        value = self.lin_value(source).view(-1, self.heads, self.channels).index_select(0, sender)
        logit = self.lin_source(source).view(-1, self.heads).index_select(0, sender)
        logit = logit + self.lin_target(target).view(-1, self.heads).index_select(0, receiver)
        groups = target.size(0) * self.num_relations
        weight = softmax(F.leaky_relu(logit, 0.2), receiver, num_nodes=groups)
        size = self._size(source.size(0), target.size(0))
        # propagate_type: (value: Tensor, weight: Tensor)
        heads = self.propagate(edge_index, value=value, weight=weight, size=size)
        return target + heads.amax(1)

    def message(self, value: Tensor, weight: Tensor) -> Tensor:
        return weight.unsqueeze(-1) * value

    def __repr__(self) -> str:
        options = f"num_relations={self.num_relations}, heads={self.heads}"
        return f"{type(self).__name__}({self.channels}, {options})"
