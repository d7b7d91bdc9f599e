from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear
from torch_geometric.typing import PairTensor

from sessgnn.nn.base_conv import BaseConv, widths
from sessgnn.nn.sequence_gru import SequenceGRU


class EdgeOrderConv(BaseConv):
    r"""The edge-order preserving aggregation of `"Handling Information Loss of Graph Neural
    Networks for Session-based Recommendation" <https://doi.org/10.1145/3394486.3403170>`_. A GRU
    reads a node's predecessors :math:`j_1, j_2, \dots` in the order of their edges.

    .. math::
        \mathbf{x}'_i = \mathbf{W}_1 \mathbf{x}_i + \mathbf{W}_2 \,
        \mathrm{GRU}(\mathbf{x}_{j_1}, \mathbf{x}_{j_2}, \dots)

    Args:
        in_channels: Size of each input vector, or a pair of the sources' and the targets' sizes.
            The GRU's state has the sources' size.
        out_channels: Size of each output vector.
        **kwargs: Options of ``MessagePassing``. The GRU aggregates, so there is no ``aggr``.

    Shapes:
        - **input:** ``x [V, in_channels]``, ``edge_index [2, E]``, which may repeat an edge
        - **output:** ``[V, out_channels]``

        ``x`` may be a pair ``(x_source, x_target)``; the output is then for the targets.
    """

    def __init__(
        self, in_channels: int | tuple[int, int], out_channels: int, **kwargs: Any
    ) -> None:
        if kwargs.setdefault("aggr", None) is not None:
            raise self._refusal("aggr", kwargs["aggr"], "its GRU is the aggregation")
        super().__init__(**kwargs)
        self.in_channels = in_channels
        self.out_channels = out_channels
        source_channels, target_channels = widths(in_channels)
        self.gru = SequenceGRU(source_channels, source_channels)
        self.lin_self = Linear(target_channels, out_channels, bias=False)
        self.lin_read = Linear(source_channels, out_channels, bias=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for layer in (self.gru, self.lin_self, self.lin_read):
            layer.reset_parameters()

    def forward(self, x: Tensor | PairTensor, edge_index: Tensor) -> Tensor:
        source, target = self._pair(x)
        order = self._receivers(edge_index).argsort(stable=True)
        size = self._size(source.size(0), target.size(0))
        # propagate_type: (x: Tensor, order: Tensor)
        read = self.propagate(
            edge_index[:, order], x=self.gru.lin_input(source), order=order, size=size
        )
        return self.lin_self(target) + self.lin_read(read)

    def explain_message(self, inputs: Tensor, dim_size: int, order: Tensor) -> Tensor:
        # The mask is in the caller's order of edges, and the messages are sorted.
        return super().explain_message(inputs[order.argsort()], dim_size)[order]

    def aggregate(self, inputs: Tensor, index: Tensor, dim_size: int) -> Tensor:
        degree = index.new_zeros(dim_size).index_add(0, index, torch.ones_like(index))
        states = F.pad(self.gru.recur(inputs, degree), (0, 0, 1, 0))  # Row 0 is for no edge.
        return states.index_select(0, degree.cumsum(0) * (degree > 0))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels})"
