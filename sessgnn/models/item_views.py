"""The catalogue-wide graph and layers of COTREC and DHCN, which ``model/layer`` chooses."""

from collections.abc import Callable
from typing import Annotated, Literal, cast

from torch import Tensor
from torch.nn import Module, ModuleList
from torch_geometric.data import Data

from sessgnn.data import Examples
from sessgnn.models.hop_sampling import HopSampler
from sessgnn.models.layers import apply_layer, inputs_of, make_layer
from sessgnn.nn import ItemGraphConv, SessionHypergraphConv
from sessgnn.nn.weighted_sum import Hop, WeightedSumConv
from sessgnn.parts import Names
from sessgnn.transforms import ToHypergraph, ToItemGraph


class TransitionLayer(ItemGraphConv):
    def __init__(self, channels: int, normalization: Literal["row", "column"] = "row") -> None:
        super().__init__(channels, normalization=normalization, cached=True)


class HypergraphLayer(SessionHypergraphConv):
    """``hyperedges="prefixes"`` makes one of every example's history, as DHCN's authors do."""

    def __init__(self, hyperedges: Literal["sessions", "prefixes"] = "sessions") -> None:
        super().__init__(cached=True)
        self.hyperedges = hyperedges


ITEM_LAYERS = {"transition": TransitionLayer, "hypergraph": HypergraphLayer}
ItemLayer = Annotated[Callable[..., Module], Names(ITEM_LAYERS)]


class ItemView(Module):
    """A stack of layers, and the graph of all training sessions that they run on: the hypergraph
    if they take a ``hyperedge_index``, else the transitions. It is no part of the saved state."""

    def __init__(self, layer: ItemLayer, channels: int, depth: int) -> None:
        super().__init__()
        first = make_layer(layer, channels)
        # With no weights, one layer and one cached graph serve every depth.
        is_shared = not list(first.parameters())
        others = (first if is_shared else make_layer(layer, channels) for _ in range(depth - 1))
        self.convs = ModuleList([first, *others])
        self.graph: dict[str, Tensor] = {}
        self._samplers: list[HopSampler] = []

    @property
    def can_sample(self) -> bool:
        return isinstance(self.convs[0], WeightedSumConv)

    def observe(self, sessions: Data, num_items: int) -> None:
        """Builds the graph."""
        self._samplers = []
        if "hyperedge_index" not in inputs_of(self.convs[0]):
            graph = ToItemGraph(num_items)(sessions)
            self.graph = {"edge_index": graph.edge_index, "edge_weight": graph.edge_weight}
            return
        if getattr(self.convs[0], "hyperedges", None) == "prefixes":
            sessions = Examples.from_sessions(sessions.clicks, sessions.length).to_data()
        self.graph = {"hyperedge_index": ToHypergraph(num_items)(sessions).hyperedge_index}

    def step(self, x: Tensor, conv: Module) -> Tensor:
        """One layer over the whole graph."""
        return apply_layer(conv, x, self._graph_beside(x))

    def _graph_beside(self, x: Tensor) -> dict[str, Tensor]:
        if not self.graph:
            raise RuntimeError("There is no item graph: call observe(training sessions) first.")
        self.graph = {key: value.to(x.device) for key, value in self.graph.items()}
        return self.graph

    def neighbourhood(
        self, table: Tensor, items: Tensor, fanout: int
    ) -> tuple[Tensor, list[tuple[list[Hop], Tensor]]]:
        """What the ascending ``items`` need: the rows of ``table`` to start from, and for each
        layer its hops and the nodes that they give, among which are the items."""
        if not self._samplers or self._samplers[0].weight.device != table.device:
            conv = cast(WeightedSumConv, self.convs[0])
            graph = self._graph_beside(table)
            edges = graph.get("edge_index", graph.get("hyperedge_index"))
            whole = conv.prepare(table, edges, graph.get("edge_weight"))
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
