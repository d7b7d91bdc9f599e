"""Cuts a catalogue-wide convolution down to what some of its nodes need."""

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.utils import cumsum

from sessgnn.nn.weighted_sum import Hop, fused_hop
from sessgnn.transforms.indexing import ranges, search_ascending


class HopSampler:
    """Takes a hop whose edges are sorted by target."""

    def __init__(self, hop: Hop) -> None:
        (self.bounds, self.source), _ = hop.edge_index.get_csc()  # type: ignore[attr-defined]
        self.weight = hop.weight
        self.summed = cumsum(hop.weight.double())

    def sample(self, targets: Tensor, also: Tensor, fanout: int) -> tuple[Hop, Tensor]:
        """A hop into ``targets``, and its ascending sources, among them ``also``.

        A target with up to ``fanout`` edges keeps them all. Any other draws that many by weight,
        which keeps its expected value.
        """
        start, stop = self.bounds[targets], self.bounds[targets + 1]
        count = (stop - start).clamp(max=fanout)
        edge = ranges(start, count)
        weight = self.weight.index_select(0, edge)

        crowded = (stop - start > fanout).nonzero().squeeze(1)
        start, stop = start[crowded].unsqueeze(1), stop[crowded].unsqueeze(1)
        stride = (self.summed[stop] - self.summed[start]) / fanout
        nth = torch.arange(fanout, device=targets.device)
        points = self.summed[start] + stride * (torch.rand_like(stride) + nth)
        slots = cumsum(count)[crowded].unsqueeze(1) + nth
        edge[slots] = (search_ascending(self.summed, points) - 1).minimum(stop - 1)
        weight[slots] = stride.to(weight.dtype)

        reached = torch.cat([self.source.index_select(0, edge), also])
        sources, source = reached.unique(return_inverse=True)
        edges = torch.stack([source[: edge.numel()], torch.repeat_interleave(count)])
        size = (sources.numel(), targets.numel())
        return fused_hop(EdgeIndex(edges, sparse_size=size, sort_order="col"), weight), sources
