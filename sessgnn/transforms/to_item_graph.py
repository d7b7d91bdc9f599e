import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from sessgnn.transforms.indexing import clicks_and_length, item_nodes, transitions


class ToItemGraph(BaseTransform):
    """Merges sessions into the one directed graph of `"Self-Supervised Graph Co-Training for
    Session-based Recommendation" <https://arxiv.org/abs/2108.10560>`_.

    Takes ``Data(clicks=..., length=...)``. Gives ``x``, the item id of each node, and an edge from
    a to b whose ``edge_weight`` counts how often b directly follows a.

    Args:
        num_items: Make node i item i, for the whole catalogue. Default: the items that occur.
    """

    def __init__(self, num_items: int | None = None) -> None:
        self.num_items = num_items

    def forward(self, data: Data) -> Data:
        clicks, length = clicks_and_length(data)
        x, node = item_nodes(clicks, self.num_items)
        edge_index, edge = transitions(node, torch.repeat_interleave(length), x.numel())
        return Data(x=x, edge_index=edge_index, edge_weight=edge.bincount().float())

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_items={self.num_items})"
