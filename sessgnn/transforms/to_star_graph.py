import torch
from torch_geometric.data import Data

from sessgnn.transforms.session_data import SessionData
from sessgnn.transforms.to_session_graph import ToSessionGraph


class ToStarGraph(ToSessionGraph):
    """Builds the star graph of `"Star Graph Neural Networks for Session-based Recommendation"
    <https://doi.org/10.1145/3340531.3412014>`_: the nodes of :class:`ToSessionGraph` become
    satellites, each linked both ways to one star for the session.

    A star is no item, so it takes no row of ``x``. Its links are ``star_index``, which names the
    star of each satellite.

    Args:
        max_length: Build each graph from only this many latest clicks. ``clicks`` stays whole.
    """

    def forward(self, data: Data) -> SessionData:
        graph = super().forward(data)
        graph.star_index = graph.batch if "batch" in graph else torch.zeros_like(graph.x).long()
        return graph
