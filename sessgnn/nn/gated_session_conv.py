import torch
from torch import Tensor
from torch.nn import GRUCell, Linear
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import OptTensor

from sessgnn.nn.weighted_sum import shares


class GatedSessionConv(MessagePassing):
    r"""The gated graph layer of `"Session-based Recommendation with Graph Neural Networks"
    <https://arxiv.org/abs/1811.00855>`_, which reads both directions of each edge.

    .. math::
        \mathbf{a} &= [\mathbf{A}_{in} (\mathbf{X} \mathbf{W}_{in} + \mathbf{b}_{in}) \,\|\,
        \mathbf{A}_{out} (\mathbf{X} \mathbf{W}_{out} + \mathbf{b}_{out})]

        \mathbf{X}' &= \mathrm{GRU}(\mathbf{a}, \mathbf{X})

    :math:`\mathbf{A}_{in}` averages over a node's predecessors and :math:`\mathbf{A}_{out}` over
    its successors, in proportion to ``edge_weight`` if it is given.

    Args:
        channels: Size of each input and output vector.

    Shapes:
        - **input:** ``x [V, channels]``, ``edge_index [2, E]``, optional ``edge_weight [E]``
        - **output:** ``[V, channels]``
    """

    def __init__(self, channels: int) -> None:
        super().__init__(aggr="sum")
        self.channels = channels
        self.lin_in = Linear(channels, channels)
        self.lin_out = Linear(channels, channels)
        self.gru = GRUCell(2 * channels, channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.lin_in.reset_parameters()
        self.lin_out.reset_parameters()
        self.gru.reset_parameters()

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: OptTensor = None) -> Tensor:
        if edge_weight is None:
            edge_weight = x.new_ones(edge_index.size(1))
        incoming = self._average(self.lin_in(x), edge_index, edge_weight)
        outgoing = self._average(self.lin_out(x), edge_index.flip(0), edge_weight)
        return self.gru(torch.cat([incoming, outgoing], dim=-1), x.to(incoming.dtype))

    def _average(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        share = shares(edge_weight, edge_index[1], x.size(0))
        # propagate_type: (x: Tensor, share: Tensor)
        return self.propagate(edge_index, x=x, share=share.to(x.dtype))

    def message(self, x_j: Tensor, share: Tensor) -> Tensor:
        return share.unsqueeze(-1) * x_j

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels})"
