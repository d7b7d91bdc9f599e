from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import ModuleList, Parameter
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from sessgnn import compute
from sessgnn.compute import Encoding, Similarity, gather_rows, normalize, product_dtype
from sessgnn.models.base import Depth, Length, Scale, SessionModel, Width
from sessgnn.models.shapes import round_up_stars
from sessgnn.nn import GatedSessionConv, Highway, SelfAttentionConv, StarGraphConv, StarReadout
from sessgnn.options import build, look_up
from sessgnn.transforms import ToStarGraph, indexing

LAYERS = {"star": StarGraphConv, "ggnn": GatedSessionConv, "self_attention": SelfAttentionConv}


class SGNNHN(SessionModel):
    """SGNN-HN, from Pan, Cai, Chen, Chen and de Rijke, `"Star Graph Neural Networks for
    Session-based Recommendation" <https://doi.org/10.1145/3340531.3412014>`_, CIKM 2020.

    The defaults here are the paper's model, but with a sigmoid on the gate.
    ``conf/model/sgnn_hn.yaml`` holds our recipe.

    Args:
        num_items: Size of the catalogue. Item ids run from 0.
        dim: Width of every vector.
        layer: A ``name`` from ``LAYERS``, and that layer's options. Where the layer has no star,
            the readout takes the mean of the final satellites instead.
        num_layers: Depth.
        share_layers: Use the same weights at every depth, as the authors' code does.
        highway: Mix the embeddings back in after the last layer.
        max_length: How many latest clicks the model reads.
        positions: Count positions from the first of those clicks, from the last, or use none.
        normalize_inputs: Normalise embeddings on the way in too. Not in the paper.
        dropout: Dropout on the embeddings on the way in. Not in the paper.
        similarity: How a session vector and an item are compared.
        scale: The factor from similarity to logit.
    """

    def __init__(
        self,
        num_items: int,
        dim: Width = 256,
        layer: dict[str, Any] | None = None,
        num_layers: Depth = 1,
        share_layers: bool = False,
        highway: bool = True,
        max_length: Length = 10,
        positions: Literal["forward", "reversed", "none"] = "forward",
        normalize_inputs: bool = False,
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0,
        similarity: Similarity = "centered_cosine",
        scale: Scale = 12.0,
    ) -> None:
        super().__init__()
        self.transform = ToStarGraph(max_length)
        self.num_layers = num_layers
        self.positions = positions
        self.normalize_inputs = normalize_inputs
        self.similarity = similarity
        self.scale = scale

        self.item_embedding = Parameter(torch.empty(num_items, dim))
        if positions != "none":
            self.position_embedding = Parameter(torch.empty(max_length, dim))
        self.dropout = dropout
        layer_class, options = look_up(LAYERS, layer or {"name": "star"}, "model.layer")
        self.layers = ModuleList(
            build(layer_class, options, "model.layer", channels=dim)
            for _ in range(1 if share_layers else num_layers)
        )
        self.highway = Highway(dim) if highway else None
        self.readout = StarReadout(dim)

        self.initialize(dim)

    def forward(self, graph: Data) -> Encoding:
        batch_size = graph.click_count.size(0)
        graph = round_up_stars(graph)
        embedded, items = gather_rows(self.item_embedding, graph.x)
        if self.normalize_inputs:
            embedded = normalize(embedded, self.similarity)
        if self.training:
            embedded = compute.dropout(embedded, self.dropout)
        embedded = embedded.to(product_dtype(embedded))  # Once, not in each of its five users.

        x, star = self._propagate(embedded, graph)
        if self.highway is not None:
            x = self.highway(embedded, x)
        clicks = x.index_select(0, graph.click_index)
        if self.positions != "none":
            position = indexing.positions(
                graph.click_count, len(clicks), self.positions == "reversed"
            )
            position = position.clamp(max=len(self.position_embedding) - 1)  # For the filler.
            clicks = clicks + self.position_embedding.to(clicks.dtype).index_select(0, position)

        session = self.readout(clicks, graph.click_count, star)
        return Encoding(session[:batch_size], items, self.similarity, self.scale)

    def _propagate(self, x: Tensor, graph: Data) -> tuple[Tensor, Tensor]:
        star = None
        for depth in range(self.num_layers):
            layer = self.layers[depth % len(self.layers)]
            if isinstance(layer, StarGraphConv):
                x, star = layer(x, graph.edge_index, graph.star_index, star)
            elif isinstance(layer, SelfAttentionConv):
                x = layer(x, graph.star_index)
            else:
                x = layer(x, graph.edge_index)
        if star is None:
            star = scatter(x, graph.star_index, dim_size=graph.click_count.size(0), reduce="mean")
        return x, star
