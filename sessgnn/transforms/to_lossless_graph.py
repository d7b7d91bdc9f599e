import torch
from torch_geometric.data import Data

from sessgnn.transforms.indexing import consecutive_pairs, pairs_within, unique_pairs
from sessgnn.transforms.session_data import SessionData
from sessgnn.transforms.to_session_graph import ToSessionGraph


class ToLosslessGraph(ToSessionGraph):
    """Builds the two graphs of `"Handling Information Loss of Graph Neural Networks for
    Session-based Recommendation" <https://doi.org/10.1145/3394486.3403170>`_, on the nodes of
    :class:`ToSessionGraph`.

    ``edge_index`` has an edge for every consecutive pair, repeats included, in click order.
    ``shortcut_index`` joins each item to itself and to all that were clicked after it, which takes
    the square of a session's length.

    Args:
        max_length: Build each graph from only this many latest clicks. ``clicks`` stays whole.
    """

    def __init__(self, max_length: int | None = None) -> None:
        super().__init__(max_length)

    def forward(self, data: Data) -> SessionData:
        graph = super().forward(data)
        node, session = graph.click_index, torch.repeat_interleave(graph.click_count)
        graph.edge_index = torch.stack(consecutive_pairs(node, session))
        pairs = pairs_within(session)
        earlier, later = node[pairs[:, pairs[0] <= pairs[1]]]
        graph.shortcut_index, _ = unique_pairs(earlier, later, graph.x.numel())
        return graph
