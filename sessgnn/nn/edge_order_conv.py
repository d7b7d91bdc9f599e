import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear
from torch_geometric.nn import MessagePassing

from sessgnn.nn.sequence_gru import SequenceGRU


class EdgeOrderConv(MessagePassing):
    r"""The edge-order preserving aggregation of `"Handling Information Loss of Graph Neural
    Networks for Session-based Recommendation" <https://doi.org/10.1145/3394486.3403170>`_. A GRU
    reads a node's predecessors :math:`j_1, j_2, \dots` in the order of their edges.

    .. math::
        \mathbf{x}'_i = \mathbf{W}_1 \mathbf{x}_i + \mathbf{W}_2 \,
        \mathrm{GRU}(\mathbf{x}_{j_1}, \mathbf{x}_{j_2}, \dots)

    Args:
        in_channels: Size of each input vector, and of the GRU's state.
        out_channels: Size of each output vector.

    Shapes:
        - **input:** ``x [V, in_channels]``, ``edge_index [2, E]``, which may repeat an edge
        - **output:** ``[V, out_channels]``
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(aggr=None)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.gru = SequenceGRU(in_channels, in_channels)
        self.lin_self = Linear(in_channels, out_channels, bias=False)
        self.lin_read = Linear(in_channels, out_channels, bias=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for layer in (self.gru, self.lin_self, self.lin_read):
            layer.reset_parameters()

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        by_target = edge_index[:, edge_index[1].argsort(stable=True)]
        # propagate_type: (x: Tensor)
        read = self.propagate(by_target, x=self.gru.lin_input(x))
        return self.lin_self(x) + self.lin_read(read)

    def aggregate(self, inputs: Tensor, index: Tensor, dim_size: int) -> Tensor:
        degree = index.new_zeros(dim_size).index_add(0, index, torch.ones_like(index))
        states = F.pad(self.gru.recur(inputs, degree), (0, 0, 1, 0))  # Row 0 is for no edge.
        return states.index_select(0, degree.cumsum(0) * (degree > 0))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels})"
