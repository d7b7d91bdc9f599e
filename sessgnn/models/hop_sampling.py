"""Cuts a catalogue-wide convolution down to what some of its nodes need."""

import torch
from torch import Tensor
from torch_geometric.utils import cumsum

from sessgnn.nn.weighted_sum import Hop, sorted_by_target
from sessgnn.transforms.indexing import positions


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
        target = torch.repeat_interleave(count)
        nth = positions(count, target.numel())

        stride = (self.summed[stop] - self.summed[start]) / fanout
        first_point = self.summed[start] + stride * torch.rand_like(stride)
        points = first_point[target] + stride[target] * nth
        drawn = torch.searchsorted(self.summed, points, right=True) - 1
        is_whole = (stop - start <= fanout)[target]
        edge = torch.where(is_whole, start[target] + nth, drawn.minimum(stop[target] - 1))
        weight = torch.where(is_whole, self.weight[edge], stride[target].to(self.weight.dtype))

        sources, source = torch.cat([self.source[edge], also]).unique(return_inverse=True)
        edge_index = torch.stack([source[: edge.numel()], target])
        return sorted_by_target(Hop(edge_index, weight, sources.numel(), targets.numel())), sources
