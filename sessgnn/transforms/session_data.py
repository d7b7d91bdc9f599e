from typing import Any

from torch_geometric.data import Data


class SessionData(Data):
    """The graph of one session, or the disjoint graphs of several.

    Attributes:
        clicks: ``[C]`` Item ids of the whole history, session after session.
        length: ``[B]`` Clicks in each session's history.
        x: ``[V]`` Item id of each node.
        edge_index: ``[2, E]`` One edge for each distinct consecutive pair.
        click_index: ``[K]`` Node of each click that the graph covers, in click order.
        click_count: ``[B]`` Clicks that the graph covers in each session.
        star_index: ``[V]`` Star that each node is linked to. Only in star graphs.
        hyperedge_index: ``[2, M]`` Nodes, and the sessions that hold them. Only in hypergraphs.
    """

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "star_index":
            return self.length.numel()
        if key == "hyperedge_index":
            return value.new_tensor([[self.num_nodes], [self.length.numel()]])
        return super().__inc__(key, value, *args, **kwargs)
