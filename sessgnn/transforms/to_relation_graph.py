import torch
from torch_geometric.data import Data
from torch_geometric.utils import coalesce, remove_self_loops

from sessgnn.transforms.session_data import SessionData
from sessgnn.transforms.to_session_graph import ToSessionGraph

_LOOP, _FORWARD, _BACKWARD = 0, 1, 2


class ToRelationGraph(ToSessionGraph):
    """Builds the session graph of `"Global Context Enhanced Graph Neural Networks for
    Session-based Recommendation" <https://arxiv.org/abs/2106.05081>`_: that of
    :class:`ToSessionGraph`, with each edge also reversed and a loop on each node.

    ``edge_type`` is 0 for a loop, 1 if the source was clicked before the target, 2 if after, and 3
    if both.

    Args:
        max_length: Build each graph from only this many latest clicks. ``clicks`` stays whole.
    """

    def __init__(self, max_length: int | None = None) -> None:
        super().__init__(max_length)

    def forward(self, data: Data) -> SessionData:
        graph = super().forward(data)
        steps, _ = remove_self_loops(graph.edge_index)
        loops = torch.arange(graph.x.numel(), device=steps.device).expand(2, -1)
        parts = {_LOOP: loops, _FORWARD: steps, _BACKWARD: steps.flip(0)}
        types = [torch.full_like(edges[0], kind) for kind, edges in parts.items()]
        graph.edge_index, graph.edge_type = coalesce(
            torch.cat(list(parts.values()), dim=1), torch.cat(types), graph.x.numel()
        )
        return graph
