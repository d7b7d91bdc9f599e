from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.nn.inits import uniform
from torch_geometric.typing import PairTensor
from torch_geometric.utils import softmax

from sessgnn.nn.base_conv import BaseConv


class RelationAttentionConv(BaseConv):
    r"""The session-level layer of `"Global Context Enhanced Graph Neural Networks for
    Session-based Recommendation" <https://arxiv.org/abs/2106.05081>`_: attention with a vector
    :math:`\mathbf{a}_r` for each type of edge.

    .. math::
        \mathbf{x}'_i = \sum_{j \to i} \mathrm{softmax}_j \left( \mathrm{LeakyReLU}(
        \mathbf{a}_{r_{ji}} \cdot (\mathbf{x}_i \odot \mathbf{x}_j)) \right) \mathbf{x}_j

    Args:
        channels: Size of each input and output vector.
        num_relations: Types of edge.
        **kwargs: Options of ``MessagePassing``. ``aggr`` reduces the attention-weighted messages.

    Shapes:
        - **input:** ``x [V, channels]``, ``edge_index [2, E]``, ``edge_type [E]``
        - **output:** ``[V, channels]``; zeros for a node with no incoming edge

        ``x`` may be a pair ``(x_source, x_target)``; the output is then for the targets.
    """

    def __init__(self, channels: int, num_relations: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels = channels
        self.num_relations = num_relations
        self.relation = Parameter(torch.empty(num_relations, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        uniform(self.channels, self.relation)

    def forward(self, x: Tensor | PairTensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        source, target = self._pair(x)
        relation = self.relation.index_select(0, edge_type).to(source.dtype)
        # propagate_type: (x: PairTensor, relation: Tensor)
        return self.propagate(edge_index, x=(source, target), relation=relation)

    def message(
        self, x_i: Tensor, x_j: Tensor, relation: Tensor, index: Tensor, size_i: int
    ) -> Tensor:
        logit = F.leaky_relu((x_i * x_j * relation).sum(-1, keepdim=True), 0.2)
        return softmax(logit, index, num_nodes=size_i) * x_j

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, num_relations={self.num_relations})"
