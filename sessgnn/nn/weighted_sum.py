"""What the convolutions over weighted graphs share: input formats, and the fused sparse product."""

from abc import abstractmethod
from typing import Any, Final, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.typing import Adj, OptTensor
from torch_geometric.utils import is_sparse, scatter, to_edge_index

from sessgnn.nn.base_conv import BaseConv


class Hop(NamedTuple):
    """One sparse linear map: each target sums its sources, weighted."""

    edge_index: Tensor
    weight: Tensor
    num_sources: int
    num_targets: int
    weight_by_source: OptTensor = None


class WeightedSumConv(BaseConv):
    """Base of the layers that apply a normalised graph to ``x``. A subclass gives the hops.

    A graph is an ``edge_index``, or, by PyG's convention, its *transposed* adjacency matrix as a
    torch sparse tensor or a ``torch_sparse.SparseTensor``. Sparse matrices and cached graphs take
    a fused path that stores no message for each edge.

    Args:
        cached: Whether to keep the normalised graph and its transpose for as long as the very same
            tensors are passed. They must not be modified meanwhile.
        **kwargs: Options of ``MessagePassing``. ``aggr`` can only be a sum.
    """

    SUPPORTS_FUSED_EDGE_INDEX: Final[bool] = True
    _CHANNELWISE = True

    def __init__(self, cached: bool = False, **kwargs: Any) -> None:
        # Checked first: PyG decides from a class's first instance whether the class can fuse.
        if kwargs.get("aggr", "sum") not in ("sum", "add"):
            raise self._refusal("aggr", kwargs["aggr"], "it is a matrix product, so only 'sum'")
        super().__init__(**kwargs)
        self.cached = cached
        self._cache: tuple[Adj, OptTensor, int | None, list[Hop]] | None = None

    @abstractmethod
    def hops(
        self, edge_index: Tensor, values: Tensor, weight: OptTensor, num_nodes: int
    ) -> list[Hop]:
        """The maps to apply in turn. ``values`` are a sparse matrix's entries, else ones, and
        ``weight`` is what was passed beside the graph."""

    def spread(
        self, x: Tensor, graph: Adj | list[Hop], weight: OptTensor, split: int | None = None
    ) -> Tensor:
        """Applies a graph, or the hops that :meth:`prepare` made of one."""
        for hop in graph if isinstance(graph, list) else self.prepare(x, graph, weight, split):
            # A hop has flow built in, so propagate must not reverse it again. The fused product
            # ignores flow.
            fused = hop.weight_by_source is not None
            if fused and self.explain:
                raise ValueError(
                    "an edge mask needs the graph as an edge_index: sparse matrices and sorted "
                    "hops have lost the order of the edges"
                )
            # propagate_type: (x: Tensor, weight: Tensor, weight_by_source: OptTensor)
            x = self.propagate(
                hop.edge_index if fused else self._oriented(hop.edge_index),
                x=x,
                weight=hop.weight.to(x.dtype),
                weight_by_source=hop.weight_by_source,
                size=self._size(hop.num_sources, hop.num_targets),
            )
        return x

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return weight.unsqueeze(-1) * x_j

    def message_and_aggregate(
        self, edge_index: Adj, x: Tensor, weight: Tensor, weight_by_source: OptTensor
    ) -> Tensor:
        return _SparseProduct.apply(x, edge_index, weight, weight_by_source)

    def prepare(
        self, x: Tensor, graph: Adj, weight: OptTensor, split: int | None = None
    ) -> list[Hop]:
        """The hops of a graph whose nodes are the rows of ``x``. With ``split`` it is bipartite:
        that many rows are its sources, and the rest its targets."""
        if self._caching() and self._cache is not None:
            last_graph, last_weight, last_split, hops = self._cache
            if last_graph is graph and last_weight is weight and last_split == split:
                return hops
        edge_index, values = _edges_and_values(graph)
        if split is not None:
            # A lookup and not an offset, so that an index beyond its node type is an error.
            row = torch.arange(x.size(0), device=x.device)
            edge_index = torch.stack([row[:split][edge_index[0]], row[split:][edge_index[1]]])
        values = values.to(torch.promote_types(x.dtype, torch.float32))
        hops = self.hops(self._oriented(edge_index), values, weight, x.size(0))

        # The fused product gives no gradient to the weights.
        learned = values.requires_grad or (weight is not None and weight.requires_grad)
        if (self._caching() or is_sparse(graph)) and not learned:
            hops = [sorted_by_target(hop) for hop in hops]
            if self._caching():
                self._cache = graph, weight, split, hops
        return hops

    def _caching(self) -> bool:
        # An edge mask needs a message for each edge, in the caller's order.
        return self.cached and not self.explain


def shares(weight: Tensor, group: Tensor, num_groups: int) -> Tensor:
    """Each weight as a share of its group's total."""
    weight = weight.to(torch.promote_types(weight.dtype, torch.float32))  # bf16 cannot count far.
    total = scatter(weight, group, dim_size=num_groups).index_select(0, group)
    return weight / total.masked_fill(total == 0, 1)


def _edges_and_values(graph: Adj) -> tuple[Tensor, Tensor]:
    if isinstance(graph, EdgeIndex):
        graph = graph.as_tensor()  # If sorted, PyG would fuse it without weight_by_source.
    if not is_sparse(graph):
        return graph, torch.ones(graph.size(1), device=graph.device)
    if isinstance(graph, Tensor) and graph.is_sparse:
        graph = graph.coalesce()  # Or PyG would flag the caller's own tensor as coalesced.
    transposed, values = to_edge_index(graph)
    return transposed.flip(0), values


def sorted_by_target(hop: Hop) -> Hop:
    size = (hop.num_sources, hop.num_targets)
    # Validated, as the fused kernel trusts its indices.
    edge_index = EdgeIndex(hop.edge_index.contiguous(), sparse_size=size).validate()
    edge_index, order = edge_index.sort_by("col", stable=True)
    return fused_hop(edge_index, hop.weight[order])


def fused_hop(edge_index: EdgeIndex, weight: Tensor) -> Hop:
    """From edges that are sorted by target."""
    _, by_source = edge_index.get_csr()
    sizes = (edge_index.get_sparse_size(0), edge_index.get_sparse_size(1))
    return Hop(edge_index, weight, *sizes, weight.index_select(0, by_source))


class _SparseProduct(torch.autograd.Function):
    """A CSR product each way. ``EdgeIndex`` builds the transpose once and keeps it."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, edge_index: EdgeIndex, weight: Tensor, weight_by_source: Tensor
    ) -> Tensor:
        ctx.edge_index, ctx.weight_by_source = edge_index, weight_by_source
        (pointers, sources), _ = edge_index.get_csc()
        return _csr_product(pointers, sources, weight, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        (pointers, targets), _ = ctx.edge_index.get_csr()
        weight = ctx.weight_by_source.to(grad.dtype)
        return _csr_product(pointers, targets, weight, grad.contiguous()), None, None, None


def _csr_product(pointers: Tensor, columns: Tensor, values: Tensor, x: Tensor) -> Tensor:
    # On a CPU this kernel is five times as fast as torch.sparse.mm, and it takes bf16.
    return F.embedding_bag(
        columns, x, pointers, mode="sum", per_sample_weights=values, include_last_offset=True
    )
