from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import ModuleList, Parameter
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from sessgnn.compute import Similarity
from sessgnn.models.base import Depth, Length, Rate, Scale, Width
from sessgnn.models.embedding import EmbeddingModel, add_positions
from sessgnn.nn import GatedSessionConv, Highway, SelfAttentionConv, StarGraphConv, StarReadout
from sessgnn.options import build, look_up
from sessgnn.transforms import ToStarGraph

LAYERS = {"star": StarGraphConv, "ggnn": GatedSessionConv, "self_attention": SelfAttentionConv}


class SGNNHN(EmbeddingModel):
    """SGNN-HN, from Pan, Cai, Chen, Chen and de Rijke, `"Star Graph Neural Networks for
    Session-based Recommendation" <https://doi.org/10.1145/3340531.3412014>`_, CIKM 2020.

    Departures: a sigmoid on the gate, as in the authors' code. The other defaults are the paper's;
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

    linear_in_length = True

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
        dropout: Rate = 0.0,
        similarity: Similarity = "centered_cosine",
        scale: Scale = 12.0,
    ) -> None:
        transform = ToStarGraph(max_length)
        super().__init__(num_items, dim, transform, dropout, similarity, scale, normalize_inputs)
        self.num_layers = num_layers
        self.positions = positions
        if positions != "none":
            self.position_embedding = Parameter(torch.empty(max_length, dim))
        layer_class, options = look_up(LAYERS, layer or {"name": "star"}, "model.layer")
        self.layers = ModuleList(
            build(layer_class, options, "model.layer", channels=dim)
            for _ in range(1 if share_layers else num_layers)
        )
        self.highway = Highway(dim) if highway else None
        self.readout = StarReadout(dim)

        self.initialize(dim)

    def encode(self, x: Tensor, graph: Data) -> Tensor:
        satellites, star = self._propagate(x, graph)
        if self.highway is not None:
            satellites = self.highway(x, satellites)
        clicks, count = satellites.index_select(0, graph.click_index), graph.click_count
        if self.positions != "none":
            reverse = self.positions == "reversed"
            clicks = add_positions(clicks, count, self.position_embedding, reverse)
        return self.readout(clicks, count, star)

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
