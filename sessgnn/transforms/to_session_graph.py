import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import cumsum

from sessgnn.transforms.session_data import SessionData


class ToSessionGraph(BaseTransform):
    """Turns clicks into a graph with one node for each distinct item and one directed edge for
    each distinct consecutive pair, as in `"Session-based Recommendation with Graph Neural
    Networks" <https://arxiv.org/abs/1811.00855>`_.

    ``Data(clicks=...)`` is one session. ``Data(clicks=..., length=...)`` is several, laid end to
    end, and gives what PyG's ``DataLoader`` would collate from their single graphs. Other
    attributes, such as ``y``, are carried over. See :class:`SessionData` for the result.

    Args:
        max_length: Build each graph from only this many latest clicks. ``clicks`` stays whole.
    """

    def __init__(self, max_length: int | None = None) -> None:
        if max_length is not None and max_length < 1:
            raise ValueError(f"max_length must be at least 1, not {max_length}")
        self.max_length = max_length

    def forward(self, data: Data) -> SessionData:
        clicks, length = _clicks_and_length(data)
        count = length if self.max_length is None else length.clamp(max=self.max_length)
        session = torch.repeat_interleave(count)
        skipped = (length - count).cumsum(0)
        kept = clicks[torch.arange(session.numel(), device=clicks.device) + skipped[session]]

        # Dense codes first, so that the pair keys cannot overflow whatever the ids are.
        item_ids, code = kept.unique(return_inverse=True)
        node_session, node_code, click_index = _unique_pairs(session, code, item_ids.numel())
        follows = session[1:] == session[:-1]
        source, target, _ = _unique_pairs(
            click_index[:-1][follows], click_index[1:][follows], node_session.numel()
        )

        graph = SessionData.from_dict(data.to_dict())
        graph.length = length
        graph.x = item_ids[node_code]
        graph.edge_index = torch.stack([source, target])
        graph.click_index = click_index
        graph.click_count = count
        if "length" in data:
            graph.batch = node_session
            graph.ptr = cumsum(node_session.bincount())
        return graph

    def __repr__(self) -> str:
        return f"{type(self).__name__}(max_length={self.max_length})"


def _clicks_and_length(data: Data) -> tuple[Tensor, Tensor]:
    clicks = getattr(data, "clicks", None)
    if not isinstance(clicks, Tensor) or clicks.dim() != 1 or clicks.is_floating_point():
        raise ValueError("data.clicks must be a one-dimensional tensor of integer item ids")
    if "length" in data:
        length = data.length
    else:
        length = torch.tensor([clicks.numel()], device=clicks.device)
    if length.sum() != clicks.numel():
        raise ValueError(f"data.length must add up to the {clicks.numel()} entries of data.clicks")
    if length.numel() == 0 or length.min() < 1:
        raise ValueError("every session needs at least one click")
    return clicks, length


def _unique_pairs(first: Tensor, second: Tensor, bound: int) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct pairs in sorted order, and each input's place among them; second < bound."""
    keys, inverse = (first * bound + second).unique(return_inverse=True)
    return keys // bound, keys % bound, inverse
