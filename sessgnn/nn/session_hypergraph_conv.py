import warnings

import torch
from torch import Tensor
from torch_geometric.typing import Adj, OptTensor

from sessgnn.nn.base_conv import refuse_pair
from sessgnn.nn.weighted_sum import Hop, WeightedSumConv, shares
from sessgnn.transforms.indexing import num_groups

# Multiplying out takes the square of each hyperedge's size, so one huge session must rule it out.
_MAX_FILL = 50


class SessionHypergraphConv(WeightedSumConv):
    r"""The hypergraph convolution of `"Self-Supervised Hypergraph Convolutional Networks for
    Session-based Recommendation" <https://arxiv.org/abs/2012.06852>`_. It has no parameters.

    .. math::
        \mathbf{X}' = \mathbf{D}^{-1} \mathbf{H} \mathbf{W} \mathbf{B}^{-1} \mathbf{H}^\top
        \mathbf{X}

    Each hyperedge takes the mean of its nodes, and each node the mean of its hyperedges, weighted
    by :math:`\mathbf{W}`. A node in no hyperedge gets zeros.

    Args:
        cached: See :class:`WeightedSumConv`.
        **kwargs: See :class:`WeightedSumConv`.

    Shapes:
        - **input:** ``x [V, F]``; ``hyperedge_index [2, M]`` of nodes and hyperedges, or a sparse
          :math:`\mathbf{H}^\top` ``[S, V]``; optional ``hyperedge_weight [S]``
        - **output:** ``[V, F]``
    """

    def forward(
        self, x: Tensor, hyperedge_index: Adj, hyperedge_weight: OptTensor = None
    ) -> Tensor:
        refuse_pair(x, "messages return to the nodes that sent them, and hyperedges have no input")
        return self.spread(x, hyperedge_index, hyperedge_weight)

    def hops(
        self, edge_index: Tensor, values: Tensor, weight: OptTensor, num_nodes: int
    ) -> list[Hop]:
        node, hyperedge = edge_index
        count = num_groups(hyperedge)
        weight = values if weight is None else values * weight.index_select(0, hyperedge)
        gather = Hop(edge_index, shares(values, hyperedge, count), num_nodes, count)
        scatter = Hop(edge_index.flip(0), shares(weight, node, num_nodes), count, num_nodes)
        # A vector for each session is far more memory traffic than a few more edges.
        if (
            self._caching()
            and not weight.requires_grad
            and hyperedge.bincount().square().sum() <= _MAX_FILL * hyperedge.numel()
        ):
            return [_multiply_out(gather, scatter)]
        return [gather, scatter]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(cached={self.cached})"


def _multiply_out(first: Hop, second: Hop) -> Hop:
    left, right = (
        torch.sparse_coo_tensor(
            hop.edge_index, hop.weight, (hop.num_sources, hop.num_targets), check_invariants=True
        )
        for hop in (first, second)
    )
    with warnings.catch_warnings(), torch.autocast(left.device.type, enabled=False):
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        product = torch.sparse.mm(left, right).coalesce()
    return Hop(product.indices(), product.values(), first.num_sources, second.num_targets)
