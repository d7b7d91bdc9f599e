import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import cumsum

from sessgnn.transforms.indexing import positions, ranges, session_items, unique_pairs
from sessgnn.transforms.session_data import SessionData
from sessgnn.transforms.to_click_sequence import ToClickSequence

_WITHIN, _ACROSS, _REVERSED, _TYPES = 0, 1, 2, 4


class ToIntentUnitGraph(ToClickSequence):
    """Builds the graph of MSGIFSR, from "Learning Multi-granularity Consecutive User Intent Unit
    for Session-based Recommendation". A node is a *unit*: a distinct run of 1 to ``levels`` clicks.

    ``edge_type`` 0 joins a unit to that of the same length one click on. Type 1 joins an item to
    the longer unit that starts right after it, and a longer unit to the item right after it. Types
    2 and 3 are those reversed. The result has:

    - ``x [V]``, each unit's last item, and ``unit_length [V]``.
    - ``click_index [K]``, the unit of length 1 of each click.
    - ``unit_index [U]``, the longer units, and ``member_index``, their items' nodes end to end.
    - ``last_unit_index [levels, B]``, the unit of each length that a session ends on. A session
      that is too short for one has its longest there.

    Args:
        max_length: Build each graph from only this many latest clicks. ``clicks`` stays whole.
        levels: The length of the longest units.
    """

    def __init__(self, max_length: int | None = None, levels: int = 2) -> None:
        super().__init__(max_length)
        if levels < 1:
            raise ValueError(f"levels must be at least 1, not {levels}")
        self.levels = levels

    def forward(self, data: Data) -> SessionData:
        graph = super().forward(data)
        items, count = graph.x, graph.click_count
        session, position = torch.repeat_interleave(count), positions(count, len(items))
        unit = self._units(items, session, position)
        num_nodes, level = int(unit.max()) + 1, torch.arange(1, self.levels + 1).to(unit.device)

        # Of the clicks that a unit ends on, any one will do.
        click = torch.arange(len(items), device=items.device).expand_as(unit)
        end = unit.new_empty(num_nodes).scatter_(0, unit.flatten(), click.flatten())
        length = level.unsqueeze(1).minimum(position + 1)
        graph.unit_length = torch.empty_like(end).scatter_(0, unit.flatten(), length.flatten())
        graph.x, graph.click_index = items[end], unit[0]
        graph.unit_index = longer = (graph.unit_length > 1).nonzero().squeeze(1)
        sizes = graph.unit_length[longer]
        graph.member_index = unit[0, ranges(end[longer] + 1 - sizes, sizes)]
        graph.last_unit_index = unit[:, count.cumsum(0) - 1]
        graph.edge_index, graph.edge_type = _edges(unit, position, num_nodes)
        if "length" in data:
            graph.batch = session[end]
            graph.ptr = cumsum(graph.batch.bincount())
        return graph

    def _units(self, items: Tensor, session: Tensor, position: Tensor) -> Tensor:
        """``[levels, K]`` The node of the unit of each length that ends on each click, or of the
        longest that does. Nodes are in order of session, and then of length."""
        node_session, _, item = session_items(items, session)
        units, sessions, num_items = [item], [node_session], len(node_session)
        for length in range(2, self.levels + 1):
            (end,) = (position >= length - 1).nonzero(as_tuple=True)
            runs, run = unique_pairs(units[-1][end - 1], item[end], num_items)
            units.append(units[-1].index_put((end,), run + sum(map(len, sessions))))
            sessions.append(node_session[runs[1]])
        return torch.cat(sessions).argsort(stable=True).argsort()[torch.stack(units)]

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, levels={self.levels})"


def _edges(unit: Tensor, position: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    parts, item = [], unit[0]
    for length, node in enumerate(unit, start=1):
        (end,) = (position >= length).nonzero(as_tuple=True)
        parts.append((node[end - 1], node[end], _WITHIN))
        if length > 1:
            parts += [(item[end - length], node[end], _ACROSS), (node[end - 1], item[end], _ACROSS)]
    parts += [(target, source, kind + _REVERSED) for source, target, kind in parts]
    sources = torch.cat([source for source, _, _ in parts])
    typed = torch.cat([target * _TYPES + kind for _, target, kind in parts])
    (sources, typed), _ = unique_pairs(sources, typed, num_nodes * _TYPES)
    return torch.stack([sources, typed // _TYPES]), typed % _TYPES
