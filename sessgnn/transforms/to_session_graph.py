import torch
from torch_geometric.data import Data
from torch_geometric.utils import cumsum

from sessgnn.transforms.indexing import session_items, transitions
from sessgnn.transforms.session_data import SessionData
from sessgnn.transforms.to_click_sequence import ToClickSequence


class ToSessionGraph(ToClickSequence):
    """Turns clicks into a graph with one node for each distinct item and one directed edge for
    each distinct consecutive pair, as in `"Session-based Recommendation with Graph Neural
    Networks" <https://arxiv.org/abs/1811.00855>`_.

    ``Data(clicks=...)`` is one session. ``Data(clicks=..., length=...)`` is several, laid end to
    end, and gives what PyG's ``DataLoader`` would collate from their single graphs. Other
    attributes, such as ``y``, are carried over. See :class:`SessionData` for the result.

    Args:
        max_length: Build each graph from only this many latest clicks. ``clicks`` stays whole.
        weighted: Also give ``edge_weight``, how often each pair occurs.
    """

    def __init__(self, max_length: int | None = None, weighted: bool = False) -> None:
        super().__init__(max_length)
        self.weighted = weighted

    def forward(self, data: Data) -> SessionData:
        graph = super().forward(data)
        session = torch.repeat_interleave(graph.click_count)
        node_session, graph.x, graph.click_index = session_items(graph.x, session)
        graph.edge_index, edge = transitions(graph.click_index, session, graph.x.numel())
        if self.weighted:
            graph.edge_weight = edge.bincount().float()
        if "length" in data:
            graph.batch = node_session
            graph.ptr = cumsum(node_session.bincount())
        return graph

    def __repr__(self) -> str:
        return super().__repr__()[:-1] + ", weighted=True" * self.weighted + ")"
