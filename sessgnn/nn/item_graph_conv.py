from typing import Literal

from torch import Tensor
from torch.nn import Linear
from torch_geometric.typing import Adj, OptTensor
from torch_geometric.utils import add_self_loops

from sessgnn.nn.weighted_sum import Hop, WeightedSumConv, shares


class ItemGraphConv(WeightedSumConv):
    r"""The item-view convolution of `"Self-Supervised Graph Co-Training for Session-based
    Recommendation" <https://arxiv.org/abs/2108.10560>`_.

    .. math::
        \mathbf{X}' = \hat{\mathbf{D}}^{-1} (\mathbf{A} + \mathbf{I}) \mathbf{X} \mathbf{W}

    :math:`A_{ab}` is the weight of the edge from a to b, so a node gathers from its *successors*,
    the reverse of PyG's usual flow.

    Args:
        channels: Size of each input and output vector.
        weight: Use :math:`\mathbf{W}`.
        normalization: Make each ``"row"`` of :math:`\mathbf{A} + \mathbf{I}` sum to 1, as in the
            paper, or each ``"column"``, as in the authors' code.
        cached: See :class:`WeightedSumConv`.

    Shapes:
        - **input:** ``x [V, channels]``; ``edge_index [2, E]`` with optional ``edge_weight [E]``,
          or a sparse ``adj_t [V, V]``
        - **output:** ``[V, channels]``
    """

    def __init__(
        self,
        channels: int,
        weight: bool = True,
        normalization: Literal["row", "column"] = "row",
        cached: bool = False,
    ) -> None:
        super().__init__(cached)
        if normalization not in ("row", "column"):
            raise ValueError(f"normalization must be 'row' or 'column', not {normalization!r}")
        self.channels = channels
        self.normalization = normalization
        self.lin = Linear(channels, channels, bias=False) if weight else None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.lin is not None:
            self.lin.reset_parameters()

    def forward(self, x: Tensor, edge_index: Adj, edge_weight: OptTensor = None) -> Tensor:
        return self.spread(x if self.lin is None else self.lin(x), edge_index, edge_weight)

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
