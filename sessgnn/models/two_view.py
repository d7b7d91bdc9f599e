from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import ModuleList, Parameter
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from sessgnn.compute import (
    Encoding,
    Similarity,
    Views,
    gather_rows,
    junction,
    normalize,
    product_dtype,
    widen,
)
from sessgnn.models.base import Depth, Length, Scale, SessionModel, Width
from sessgnn.models.embedding import places
from sessgnn.models.item_views import ITEM_VIEWS
from sessgnn.models.shapes import round_up
from sessgnn.nn import SessionGraphConv, SoftAttentionReadout
from sessgnn.nn.soft_attention_readout import ReadoutValues
from sessgnn.options import build, look_up
from sessgnn.transforms import ToClickSequence, ToOverlapGraph
from sessgnn.transforms.indexing import mean_of


class TwoViewModel(SessionModel):
    """What COTREC and DHCN share. The item view spreads embeddings over a graph of all training
    sessions, and alone recommends. The session view spreads session means over the batch, and
    serves only the auxiliary losses.

    The defaults here are the papers' equations; ``conf/model/`` holds our recipes.

    Args:
        num_items: Size of the catalogue. Item ids run from 0.
        dim: Width of every vector.
        layer: The item view: a ``name`` from ``ITEM_VIEWS``, and its options.
        num_layers: Depth of both views.
        normalize_layers: Bring each layer's output to unit length before the mean over layers.
        max_length: How many latest clicks the model reads.
        positions: Use reversed positions in the readout.
        attention: Weigh clicks by attention, and not equally.
        values: What the readout sums: see :class:`SoftAttentionReadout`.
        similarity: How a session vector and an item are compared.
        scale: The factor from similarity to logit.
        fanout: Under the sampled softmax, the most edges that a node reads in one layer.
    """

    has_views = True
    takes_samples = True
    default_layer: ClassVar[str]
    session_view_has_weights: ClassVar[bool]
    propagated_items: Tensor

    def __init__(
        self,
        num_items: int,
        dim: Width = 100,
        layer: dict[str, Any] | None = None,
        num_layers: Depth = 3,
        normalize_layers: bool = False,
        max_length: Length = 300,
        positions: bool = True,
        attention: bool = True,
        values: ReadoutValues = "positioned",
        similarity: Similarity = "dot",
        scale: Scale = 1.0,
        fanout: Length = 8,
    ) -> None:
        super().__init__()
        self.transform = ToClickSequence(max_length)
        self.dim = dim
        self.normalize_layers = normalize_layers
        self.similarity = similarity
        self.scale = scale
        self.fanout = fanout

        self.item_embedding = Parameter(torch.empty(num_items, dim))
        view, options = look_up(ITEM_VIEWS, layer or {"name": self.default_layer}, "model.layer")
        self.item_view = build(view, options, "model.layer", channels=dim, depth=num_layers)
        self.readout = SoftAttentionReadout(dim, max_length if positions else 0, attention, values)
        self.session_convs = ModuleList(
            SessionGraphConv(dim, self.session_view_has_weights) for _ in range(num_layers)
        )
        self.initialize(dim)
        self.readout.make_attention_positive()

        # Kept and saved, so that scoring needs no graph.
        self.register_buffer("propagated_items", torch.full((num_items, dim), torch.nan))
        self._stale = False
        self.register_state_dict_pre_hook(TwoViewModel._refresh)

    def observe(self, sessions: Data) -> None:
        self.item_view.observe(sessions, self.item_embedding.size(0))
        self.item_view.to(self.item_embedding.device)
        with torch.no_grad():  # Fills the layers' caches, so that no step's timing includes that.
            self._propagate_items(self.item_embedding)
        self._stale = True

    def forward(self, graph: Data) -> Encoding:
        if not self.training:
            self._refresh()
            session, _, items = self._read_out(self.propagated_items, graph)
            return Encoding(session, items, self.similarity, self.scale)

        self._stale = True
        if "catalogue" in graph:
            embedding, propagated = self._propagate_sample(graph.catalogue)
            graph = Data(x=places(graph, graph.x), click_count=graph.click_count)
        else:
            # Passes over the catalogue cost only their memory traffic, which bf16 halves.
            embedding = junction(self.item_embedding.to(product_dtype(self.item_embedding)))
            propagated = self._propagate_items(embedding)
        session, clicks, items = self._read_out(propagated, graph)
        items = junction(normalize(items, self.similarity))
        item_view = Encoding(session, items, self.similarity, self.scale, items_normalized=True)
        return replace(item_view, views=partial(self._views, graph, embedding, clicks, item_view))

    def session_view(self, sessions: Data, embedding: Tensor, neighbours: bool = True) -> Encoding:
        """Encodes ``Data(clicks, length)``. With ``neighbours`` the sessions inform each other,
        which would leak answers if it were scored."""
        clicks = widen(F.embedding(sessions.clicks, embedding, sparse=True))
        mean, no_edges = mean_of(clicks, sessions.length), sessions.clicks.new_zeros(2, 0)
        graph = ToOverlapGraph()(sessions) if neighbours else Data(edge_index=no_edges)
        vectors = self._layer_mean(mean, self.session_convs, graph.edge_index, graph.edge_weight)
        return Encoding(vectors, embedding, self.similarity, self.scale)

    def _read_out(self, items: Tensor, graph: Data) -> tuple[Tensor, Tensor, Tensor]:
        """The sessions' vectors, the clicks' vectors, and the items as a loss should take them."""
        padded = round_up(graph)
        clicks, items = gather_rows(items, padded.x)
        clicks = widen(clicks)
        return self.readout(clicks, padded.click_count)[: len(graph.click_count)], clicks, items

    def _views(
        self, graph: Data, embedding: Tensor, clicks: Tensor, item_view: Encoding, rows: int
    ) -> Views:
        count = graph.click_count[:rows]
        ends = count.cumsum(0)
        items = graph.x[: int(ends[-1])]

        def masked(rate: float) -> Tensor:
            shown = torch.rand(items.shape, device=items.device) >= rate
            shown[ends - 1] = True
            shown_count = scatter(shown.long(), torch.repeat_interleave(count), dim_size=rows)
            return self.readout(clicks[: items.size(0)][shown], shown_count)

        return Views(
            item=replace(item_view, session=item_view.session[:rows]),
            session=self.session_view(Data(clicks=items, length=count), embedding),
            last=items[ends - 1],
            masked=masked,
        )

    def _propagate_items(self, embedding: Tensor) -> Tensor:
        view = self.item_view
        if view.edge_index is None:
            raise RuntimeError("There is no item graph: call observe(training sessions) first.")
        return self._layer_mean(embedding, view.convs, view.edge_index, view.edge_weight)

    def _propagate_sample(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """The embeddings of ``items``, and their vectors from a sample of their neighbourhood."""
        table, view = self.item_embedding, self.item_view
        nodes, layers = view.neighbourhood(table, items, self.fanout)
        x = F.embedding(nodes, table, sparse=True).to(product_dtype(table))
        embedding = junction(x.index_select(0, torch.searchsorted(nodes, items)))
        outputs = []
        for conv, (hops, given) in zip(view.convs, layers, strict=True):
            x = conv(x, hops)
            outputs.append(x.index_select(0, torch.searchsorted(given, items)))
        return embedding, self._mean(embedding, outputs)

    def _layer_mean(
        self, first: Tensor, convs: ModuleList, edge_index: Tensor, weight: Tensor | None
    ) -> Tensor:
        layers = accumulate(convs, lambda x, conv: conv(x, edge_index, weight), initial=first)
        return self._mean(first, islice(layers, 1, None))

    def _mean(self, first: Tensor, outputs: Iterable[Tensor]) -> Tensor:
        total = first.clone()
        for x in outputs:
            total += normalize(x, "cosine") if self.normalize_layers else x
        return total.div_(len(self.session_convs) + 1)

    def _refresh(self, *_: Any) -> None:
        """Propagates again, in full precision, only if training has run since."""
        if self._stale:
            with torch.no_grad(), torch.autocast(self.item_embedding.device.type, enabled=False):
                self.propagated_items = self._propagate_items(self.item_embedding)
            self._stale = False


class COTREC(TwoViewModel):
    """COTREC, from Xia, Yin, Yu, Shao and Cui, `"Self-Supervised Graph Co-Training for
    Session-based Recommendation" <https://arxiv.org/abs/2108.10560>`_, CIKM 2021. Train it with
    ``CoTrainingLoss`` and ``DivergenceLoss``.

    Departures: weights start uniform, not normal, and the attention starts positive.
    """

    default_layer = "transition"
    session_view_has_weights = True


class DHCN(TwoViewModel):
    """S²-DHCN, from Xia et al., `"Self-Supervised Hypergraph Convolutional Networks for
    Session-based Recommendation" <https://arxiv.org/abs/2012.06852>`_, AAAI 2021. Train it with
    ``MutualInformationLoss``.

    Departures: the attention starts positive.
    """

    default_layer = "hypergraph"
    session_view_has_weights = False
