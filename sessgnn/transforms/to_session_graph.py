import torch
from torch_geometric.data import Data
from torch_geometric.utils import cumsum

from sessgnn.transforms.indexing import item_nodes, transitions, unique_pairs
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
    """

    def forward(self, data: Data) -> SessionData:
        graph = super().forward(data)
        session = torch.repeat_interleave(graph.click_count)
        # Dense codes first, so that the pair keys cannot overflow whatever the ids are.
        item_ids, code = item_nodes(graph.x)
        (node_session, node_code), graph.click_index = unique_pairs(session, code, item_ids.numel())
        graph.x = item_ids[node_code]
        graph.edge_index, _ = transitions(graph.click_index, session, node_code.numel())
        if "length" in data:
            graph.batch = node_session
            graph.ptr = cumsum(node_session.bincount())
        return graph
