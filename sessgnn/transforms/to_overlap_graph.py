from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from sessgnn.transforms.indexing import pairs_within, unique_pairs
from sessgnn.transforms.to_hypergraph import ToHypergraph

# About 5 GB of working memory.
_MAX_SHARINGS = 100_000_000


class ToOverlapGraph(BaseTransform):
    """Makes each session a node, and joins both ways those that share an item. ``edge_weight`` is
    the Jaccard overlap of their items. There are no loops.

    Takes ``Data(clicks=..., length=...)``. Meant for a batch: the cost is the square of the
    number of sessions that hold an item, summed over items, and past 100 million it is refused.
    """

    def forward(self, data: Data) -> Data:
        hypergraph = ToHypergraph()(data)
        item, session = hypergraph.hyperedge_index
        num_sessions = hypergraph.length.numel()
        if item.bincount().square().sum() > _MAX_SHARINGS:
            raise ValueError(f"{num_sessions} sessions overlap too much: take fewer at a time")

        first, second = session[pairs_within(item)]
        differ = first != second
        edge_index, edge = unique_pairs(first[differ], second[differ], num_sessions)
        shared = edge.bincount()
        union = session.bincount()[edge_index].sum(0) - shared
        return Data(edge_index=edge_index, edge_weight=shared / union, num_nodes=num_sessions)
