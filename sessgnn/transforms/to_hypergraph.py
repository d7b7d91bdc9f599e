import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from sessgnn.transforms.indexing import clicks_and_length, item_nodes, unique_pairs
from sessgnn.transforms.session_data import SessionData


class ToHypergraph(BaseTransform):
    """Makes each session a hyperedge over its distinct items, as in `"Self-Supervised Hypergraph
    Convolutional Networks for Session-based Recommendation" <https://arxiv.org/abs/2012.06852>`_.

    Takes ``Data(clicks=..., length=...)``. Gives ``x``, the item id of each node, and
    ``hyperedge_index``, whose rows are nodes and sessions.

    Args:
        num_items: Make node i item i, for the whole catalogue. Default: the items that occur.
    """

    def __init__(self, num_items: int | None = None) -> None:
        self.num_items = num_items

    def forward(self, data: Data) -> SessionData:
        clicks, length = clicks_and_length(data)
        x, node = item_nodes(clicks, self.num_items)
        members, _ = unique_pairs(node, torch.repeat_interleave(length), length.numel())
        return SessionData(x=x, hyperedge_index=members, length=length)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_items={self.num_items})"
