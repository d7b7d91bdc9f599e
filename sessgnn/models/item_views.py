"""The catalogue-wide graphs that ``model/layer`` chooses between for COTREC and DHCN."""

from abc import ABC, abstractmethod
from typing import Literal, cast

from torch import Tensor
from torch.nn import Module, ModuleList
from torch_geometric.data import Data

from sessgnn.data import Examples
from sessgnn.models.neighbourhood import HopSampler
from sessgnn.nn import ItemGraphConv, SessionHypergraphConv
from sessgnn.nn.weighted_sum import Hop, WeightedSumConv
from sessgnn.transforms import ToHypergraph, ToItemGraph


class ItemView(Module, ABC):
    """A stack of convolutions and the graph they run on, which is no part of the saved state."""

    edge_index: Tensor | None
    edge_weight: Tensor | None

    def __init__(self, convs: list[Module]) -> None:
        super().__init__()
        self.convs = ModuleList(convs)
        self.register_buffer("edge_index", None, persistent=False)
        self.register_buffer("edge_weight", None, persistent=False)
        self._samplers: list[HopSampler] = []

    def neighbourhood(
        self, table: Tensor, items: Tensor, fanout: int
    ) -> tuple[Tensor, list[tuple[list[Hop], Tensor]]]:
        """What the ascending ``items`` need: the rows of ``table`` to start from, and for each
        layer its hops and the nodes that they give, among which are the items."""
        if not self._samplers or self._samplers[0].weight.device != table.device:
            conv = cast(WeightedSumConv, self.convs[0])
            whole = conv.prepare(table, self.edge_index, self.edge_weight)
            self._samplers = [HopSampler(hop) for hop in whole]
        nodes, layers = items, []
        for _ in self.convs:
            hops, given = [], nodes
            for sampler in reversed(self._samplers):
                also = items if sampler is self._samplers[0] else items[:0]
                hop, nodes = sampler.sample(nodes, also, fanout)
                hops.append(hop)
            layers.append((hops[::-1], given))
        return nodes, layers[::-1]

    @abstractmethod
    def observe(self, sessions: Data, num_items: int) -> None:
        """Builds the graph."""


class TransitionView(ItemView):
    def __init__(
        self, channels: int, depth: int, normalization: Literal["row", "column"] = "row"
    ) -> None:
        super().__init__(
            [
                ItemGraphConv(channels, normalization=normalization, cached=True)
                for _ in range(depth)
            ]
        )

    def observe(self, sessions: Data, num_items: int) -> None:
        graph = ToItemGraph(num_items)(sessions)
        self.edge_index, self.edge_weight = graph.edge_index, graph.edge_weight


class HypergraphView(ItemView):
    """``hyperedges="prefixes"`` makes one of every example's history, as DHCN's authors do."""

    def __init__(
        self, channels: int, depth: int, hyperedges: Literal["sessions", "prefixes"] = "sessions"
    ) -> None:
        # It has no weights, so one layer and one cached graph serve every depth.
        super().__init__([SessionHypergraphConv(cached=True)] * depth)
        self.hyperedges = hyperedges

    def observe(self, sessions: Data, num_items: int) -> None:
        if self.hyperedges == "prefixes":
            sessions = Examples.from_sessions(sessions.clicks, sessions.length).to_data()
        self.edge_index = ToHypergraph(num_items)(sessions).hyperedge_index


ITEM_VIEWS: dict[str, type[ItemView]] = {"transition": TransitionView, "hypergraph": HypergraphView}
