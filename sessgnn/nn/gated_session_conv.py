from typing import Any

import torch
from torch import Tensor
from torch.nn import GRUCell, Linear
from torch.nn.functional import linear
from torch_geometric.nn import MeanAggregation, SumAggregation
from torch_geometric.typing import OptTensor, PairTensor

from sessgnn.nn.base_conv import BaseConv, as_pair
from sessgnn.nn.twins import Twins
from sessgnn.nn.weighted_sum import shares


class GatedSessionConv(BaseConv):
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
        **kwargs: Options of ``MessagePassing``. The default ``aggr``, ``"mean"``, is that
            weighted average. Any other reduces the messages times ``edge_weight``, unnormalised.

    Shapes:
        - **input:** ``x [V, channels]``, ``edge_index [2, E]``, optional ``edge_weight [E]``
        - **output:** ``[V, channels]``

        ``x`` may be a pair ``(x_source, x_target)``; the output is then for the targets. They
        have no successors, so that half of :math:`\mathbf{a}` is zero.

        ``vector_id [V]`` promises that nodes with the same id hold the same vector, from the same
        source. Those whose neighbours are alike too are then computed once.
    """

    _CHANNELWISE = True

    def __init__(self, channels: int, **kwargs: Any) -> None:
        kwargs.setdefault("aggr", "mean")
        super().__init__(**kwargs)
        self._averages = isinstance(self.aggr_module, MeanAggregation)  # type: ignore[has-type]
        if self._averages:  # A weighted mean is a sum of shares.
            self.aggr_module = SumAggregation()
        self.channels = channels
        self.lin_in = Linear(channels, channels)
        self.lin_out = Linear(channels, channels)
        self.gru = GRUCell(2 * channels, channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.lin_in.reset_parameters()
        self.lin_out.reset_parameters()
        self.gru.reset_parameters()

    def forward(
        self,
        x: Tensor | PairTensor,
        edge_index: Tensor,
        edge_weight: OptTensor = None,
        vector_id: OptTensor = None,
    ) -> Tensor:
        is_plain = edge_weight is None and not self.explain and not torch.compiler.is_compiling()
        if vector_id is not None and isinstance(x, Tensor) and is_plain:
            return self._once_for_twins(x, edge_index, Twins.find(vector_id, edge_index))
        source, target = as_pair(x)
        size = target.size(0)
        if edge_weight is None:
            edge_weight = source.new_ones(edge_index.size(1))
        if isinstance(x, Tensor):
            incoming = self._read(self.lin_in(x), edge_index, edge_weight, size)
            outgoing = self._read(self.lin_out(x), edge_index.flip(0), edge_weight, size)
        elif self._flipped():
            outgoing = self._read(self.lin_out(source), edge_index.flip(0), edge_weight, size)
            incoming = torch.zeros_like(outgoing)
        else:
            incoming = self._read(self.lin_in(source), edge_index, edge_weight, size)
            outgoing = torch.zeros_like(incoming)
        return self._update(torch.cat([incoming, outgoing], dim=-1), target.to(incoming.dtype))

    def _once_for_twins(self, x: Tensor, edge_index: Tensor, twins: Twins) -> Tensor:
        x, messages = x.index_select(0, twins.kept), []
        for lin, edges in ((self.lin_in, edge_index), (self.lin_out, edge_index.flip(0))):
            edges = twins.edges(edges, self._receivers(edges))
            messages.append(self._read(lin(x), edges, x.new_ones(edges.size(1)), len(x)))
        message = torch.cat(messages, dim=-1)
        return self._update(message, x.to(message.dtype)).index_select(0, twins.of)

    def _update(self, message: Tensor, state: Tensor) -> Tensor:
        gru = self.gru
        if not torch.compiler.is_compiling():
            return gru(message, state)
        # A GPU's fused cell has no meta kernel, so it cannot be traced.
        from_message = linear(message, gru.weight_ih, gru.bias_ih).chunk(3, dim=-1)
        from_state = linear(state, gru.weight_hh, gru.bias_hh).chunk(3, dim=-1)
        reset, update = ((from_message[gate] + from_state[gate]).sigmoid() for gate in (0, 1))
        new = (from_message[2] + reset * from_state[2]).tanh()
        return new + update * (state - new)

    def _read(self, x: Tensor, edge_index: Tensor, weight: Tensor, num_receivers: int) -> Tensor:
        if self._averages:
            weight = shares(weight, self._receivers(edge_index), num_receivers)
        size = self._size(x.size(0), num_receivers)
        # propagate_type: (x: Tensor, weight: Tensor)
        return self.propagate(edge_index, x=x, weight=weight.to(x.dtype), size=size)

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return weight.unsqueeze(-1) * x_j

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels})"
