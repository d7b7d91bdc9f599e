import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import BaseTransform

from sessgnn.transforms.indexing import last_of, session_items
from sessgnn.transforms.to_session_graph import ToSessionGraph


class ToHeteroGraph(BaseTransform):
    """Turns clicks into ``HeteroData``, with a node for each session, each of its items and each of
    their categories. The ``x`` of an item or a category is its id, and that of a session 0.

    The edge types are ``item -next-> item``, ``item -in-> category``, ``category -has-> item``,
    ``item -in-> session`` and, from the latest click, ``item -last-> session``. Like the other
    transforms it takes one session or several, and carries ``y`` over.

    Args:
        category: ``[N]`` Each item's, such as ``info.item_features["category"]``.
        max_length: Build each graph from only this many latest clicks.
    """

    def __init__(self, category: Tensor, max_length: int | None = None) -> None:
        if category.dim() != 1 or category.is_floating_point():
            raise ValueError("category must be a one-dimensional tensor of integers")
        self.category = category
        self.to_session_graph = ToSessionGraph(max_length)

    def forward(self, data: Data) -> HeteroData:
        graph, out = self.to_session_graph(data), HeteroData()
        node = torch.arange(graph.x.numel(), device=graph.x.device)
        session = graph.batch if "batch" in graph else torch.zeros_like(node)
        category = self.category.to(node.device)[graph.x]
        category_session, out["category"].x, category_node = session_items(category, session)
        out["item"].x, out["session"].x = graph.x, torch.zeros_like(graph.click_count)
        own = torch.arange(graph.click_count.numel(), device=node.device)
        if "length" in data:
            out["item"].batch, out["category"].batch = session, category_session
            out["session"].batch = own

        out["item", "next", "item"].edge_index = graph.edge_index
        out["item", "in", "category"].edge_index = torch.stack([node, category_node])
        out["category", "has", "item"].edge_index = torch.stack([category_node, node])
        out["item", "in", "session"].edge_index = torch.stack([node, session])
        last = last_of(graph.click_index, graph.click_count)
        out["item", "last", "session"].edge_index = torch.stack([last, own])
        if "y" in graph:
            out.y = graph.y
        return out

    def __repr__(self) -> str:
        return f"{type(self).__name__}(max_length={self.to_session_graph.max_length})"
