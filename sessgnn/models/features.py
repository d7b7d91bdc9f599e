"""The one encoder through which every neural model gets the features of items and clicks."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module, Parameter, ParameterDict, ParameterList
from torch_geometric.utils import scatter

from sessgnn.info import DatasetInfo
from sessgnn.transforms import SessionData

# Two to each doubling of the seconds, up to about a day.
_GAP_BUCKETS = 34
_UNKNOWN_CLICKS_RATE = 0.1


class FeatureEncoder(Module):
    """An item's vector is its id's plus one for each feature. A click adds one for its event type
    and one for its gap.

    In training an item is taken as new, with no id vector, with probability ``id_dropout`` over the
    root of its clicks. So the features learn to stand alone, for items as rare as a new one is.
    That costs known items some accuracy, so it is done only if the catalogue has new ones.
    A tenth of the sessions lose their click features, so that a caller may leave them out.

    Args:
        info: Gives the features.
        dim: Width of every vector.
        id_dropout: From 0 to 1.
    """

    def __init__(self, info: DatasetInfo, dim: int, id_dropout: float = 0.5) -> None:
        super().__init__()
        if not 0 <= id_dropout <= 1:
            raise ValueError(f"id_dropout must be from 0 to 1, not {id_dropout}")
        self.id_dropout = id_dropout if (info.popularity == 0).any() else 0.0
        # No buffers, as a saved model holds them once already, with its info.
        self._inputs = [_as_input(info, name) for name in info.item_features]
        self._clicks = info.popularity
        clicked = info.popularity.nonzero()
        self.num_clicked = int(clicked[-1]) + 1 if len(clicked) else 0

        def table(rows: int, scale: float = 0.1) -> Parameter:
            return Parameter(torch.empty(rows, dim).uniform_(-scale, scale) / dim**0.5)

        sizes = [
            len(info.feature_values.get(name, [])) + 1 if index is not None else weight.size(1)
            for name, (index, weight) in zip(info.item_features, self._inputs, strict=True)
        ]
        # As large as an id's vector only where they must stand alone: it makes items start alike.
        scale = max(len(sizes), 1) ** -0.5 if self.id_dropout else 0.1
        self.item_tables = ParameterList(table(size, scale) for size in sizes)
        self.new_item = table(1)
        rows = {"event": len(info.event_types) + 1, "gap": _GAP_BUCKETS + 1}
        self.click_tables = ParameterDict({n: table(rows[n]) for n in info.click_features})

    @property
    def has_item_features(self) -> bool:
        return bool(self._inputs)

    def of_items(self, items: Tensor | slice) -> Tensor:
        """``[items, dim]`` The sum of their features' vectors."""
        self._follow_weights()
        total = None
        for table, (index, weight) in zip(self.item_tables, self._inputs, strict=True):
            if index is None:
                part = (weight[items] @ table).to(table.dtype)
            elif index.dim() == 1:
                rows = torch.cat([torch.zeros_like(table[:1]), table[1:]])
                part = rows.index_select(0, index[items])
            else:
                part = F.embedding_bag(
                    index[items], table, mode="sum", per_sample_weights=weight[items]
                )
            total = part if total is None else total + part
        assert total is not None
        return total

    def are_new(self, items: Tensor | slice) -> Tensor:
        """``[items, 1]`` Those with no click, and in training some others."""
        self._follow_weights()
        clicks = self._clicks[items].unsqueeze(1)
        if not self.training:
            return clicks == 0
        return torch.rand_like(clicks, dtype=torch.float) * clicks.sqrt() <= self.id_dropout

    def forward(self, id_vectors: Tensor, items: Tensor | slice) -> Tensor:
        """The vectors of ``items``, given those of their ids."""
        return torch.where(self.are_new(items), self.new_item, id_vectors) + self.of_items(items)

    def add_clicks(self, x: Tensor, graph: SessionData) -> Tensor:
        """To the nodes' vectors ``x``. A node that stands for several clicks takes the latest."""
        names = [name for name in self.click_tables if name in graph]
        if not names:
            return x
        count = graph.click_count
        is_kept = (
            torch.rand(count.shape, device=x.device) >= _UNKNOWN_CLICKS_RATE
            if self.training
            else None
        )
        added = x.new_zeros(())
        for name in names:
            column, table = graph.column(name), self.click_tables[name]
            if name == "gap":
                bucket = (2 * column.clamp(min=0).log1p() / 0.6931).long()
                column = bucket.clamp(max=_GAP_BUCKETS - 1).where(column >= 0, -1)
            code = column + 1
            if is_kept is not None:
                code = code * is_kept.repeat_interleave(count, output_size=len(code))
            if "click_index" in graph:
                click = torch.arange(len(code), device=code.device)
                code = code[scatter(click, graph.click_index, 0, len(graph.x), "max")]
            added = added + table.index_select(0, code)
        return x + F.pad(added, (0, 0, 0, len(x) - len(added))).to(x.dtype)

    def _follow_weights(self) -> None:
        device = self.item_tables[0].device
        if self._clicks.device != device:
            self._clicks = self._clicks.to(device)
            self._inputs = [
                (i if i is None else i.to(device), w.to(device)) for i, w in self._inputs
            ]


def _as_input(info: DatasetInfo, name: str) -> tuple[Tensor | None, Tensor]:
    """Rows of a table and their weights; or, with no rows, weights on the whole table."""
    values = info.item_features[name]
    if not values.is_floating_point():
        if values.dim() == 1:
            return values, values.new_zeros(0)
        is_filled = (values > 0).float()
        return values, is_filled / is_filled.sum(1, keepdim=True).clamp(min=1)
    if values.dim() == 2:
        return None, F.normalize(values.float(), dim=1)
    # A number lies between two quantiles, and takes a share of each one's vector.
    knots = values.new_tensor(info.feature_values[name] or [0.0])
    upper = torch.searchsorted(knots, values.nan_to_num()).clamp(max=len(knots) - 1)
    lower = (upper - 1).clamp(min=0)
    share = ((values - knots[lower]) / (knots[upper] - knots[lower])).nan_to_num(0).clamp(0, 1)
    is_filled = ~values.isnan() & bool(info.feature_values[name])
    weight = torch.stack([1 - share, share], dim=1) * is_filled.unsqueeze(1)
    return (torch.stack([lower, upper], dim=1) + 1) * is_filled.unsqueeze(1), weight
