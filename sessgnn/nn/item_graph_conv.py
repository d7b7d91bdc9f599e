from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import Linear
from torch_geometric.typing import Adj, OptTensor, PairTensor
from torch_geometric.utils import add_self_loops

from sessgnn.nn.base_conv import as_pair
from sessgnn.nn.weighted_sum import Hop, WeightedSumConv, shares


class ItemGraphConv(WeightedSumConv):
    r"""The item-view convolution of `"Self-Supervised Graph Co-Training for Session-based
    Recommendation" <https://arxiv.org/abs/2108.10560>`_.

    .. math::
        \mathbf{X}' = \hat{\mathbf{D}}^{-1} (\mathbf{A} + \mathbf{I}) \mathbf{X} \mathbf{W}

    :math:`A_{ab}` is the weight of the edge from a to b, so a node gathers from its *successors*,
    the reverse of PyG's usual flow. With ``flow="target_to_source"`` it gathers from its
    predecessors.

    Args:
        channels: Size of each input and output vector.
        weight: Whether to apply the linear map :math:`\mathbf{W}`.
        normalization: Make each ``"row"`` of :math:`\mathbf{A} + \mathbf{I}` sum to 1, as in the
            paper, or each ``"column"``, as in the authors' code.
        cached: See :class:`WeightedSumConv`.
        **kwargs: See :class:`WeightedSumConv`.

    Shapes:
        - **input:** ``x [V, channels]``; ``edge_index [2, E]`` with optional ``edge_weight [E]``,
          or a sparse ``adj_t [V, V]``
        - **output:** ``[V, channels]``

        ``x`` may be a pair ``(x_source, x_target)``; the output is then for the targets.
        That needs ``flow="target_to_source"``, as the targets have only predecessors.
    """

    def __init__(
        self,
        channels: int,
        weight: bool = True,
        normalization: Literal["row", "column"] = "row",
        cached: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(cached, **kwargs)
        if normalization not in ("row", "column"):
            raise ValueError(f"normalization must be 'row' or 'column', not {normalization!r}")
        self.channels = channels
        self.normalization = normalization
        self.lin = Linear(channels, channels, bias=False) if weight else None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.lin is not None:
            self.lin.reset_parameters()

    def forward(
        self, x: Tensor | PairTensor, edge_index: Adj, edge_weight: OptTensor = None
    ) -> Tensor:
        if isinstance(x, Tensor) and isinstance(edge_index, list):
            # Sampled hops have far fewer targets than sources.
            return self._project(self.spread(x, edge_index, edge_weight))
        if isinstance(x, Tensor):
            return self.spread(self._project(x), edge_index, edge_weight)
        if not self._flipped():
            raise ValueError(
                f"{type(self).__name__} gathers from successors, so the targets of a pair "
                "(x_source, x_target) receive nothing: build it with flow='target_to_source'"
            )
        # As one graph, because both node types have self-loops that count in the degrees.
        joined, split = self._project(torch.cat(as_pair(x))), x[0].size(0)
        return self.spread(joined, edge_index, edge_weight, split)[split:]

    def _project(self, x: Tensor) -> Tensor:
        return x if self.lin is None else self.lin(x)

    def explain_message(self, inputs: Tensor, dim_size: int) -> Tensor:
        # The added self-loops come last. PyG would take them to replace the graph's own.
        edges, loops = inputs.split([inputs.size(0) - dim_size, dim_size])
        return torch.cat([super().explain_message(edges, dim_size), loops])

    def hops(
        self, edge_index: Tensor, values: Tensor, weight: OptTensor, num_nodes: int
    ) -> list[Hop]:
        weight = values if weight is None else values * weight
        edge_index, weight = add_self_loops(edge_index, weight, 1.0, num_nodes)
        group = edge_index[0 if self.normalization == "row" else 1]
        return [Hop(edge_index.flip(0), shares(weight, group, num_nodes), num_nodes, num_nodes)]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.channels}, weight={self.lin is not None}, "
            f"normalization={self.normalization!r}, cached={self.cached})"
        )
