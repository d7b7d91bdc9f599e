from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import Dropout, ModuleList, Parameter
from torch_geometric.data import Data
from torch_geometric.utils import cumsum, scatter

from sessgnn.compute import Encoding, Similarity, gather_rows, normalize
from sessgnn.errors import SessgnnError
from sessgnn.models.base import SessionModel
from sessgnn.models.shapes import round_up_shapes
from sessgnn.nn import GatedSessionConv, Highway, SelfAttentionConv, StarGraphConv, StarReadout
from sessgnn.options import build, look_up
from sessgnn.transforms import ToStarGraph

LAYERS = {"star": StarGraphConv, "ggnn": GatedSessionConv, "self_attention": SelfAttentionConv}


class SGNNHN(SessionModel):
    """SGNN-HN, from Pan, Cai, Chen, Chen and de Rijke, `"Star Graph Neural Networks for
    Session-based Recommendation" <https://doi.org/10.1145/3340531.3412014>`_, CIKM 2020.

    The defaults here are the paper's model; ``conf/model/sgnn_hn.yaml`` holds our recipe.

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
        dim: Annotated[int, Field(ge=2, le=8192)] = 256,
        layer: dict[str, Any] | None = None,
        num_layers: Annotated[int, Field(ge=1, le=100)] = 1,
        share_layers: bool = False,
        highway: bool = True,
        max_length: Annotated[int, Field(ge=1, le=10_000)] = 10,
        positions: Literal["forward", "reversed", "none"] = "forward",
        normalize_inputs: bool = False,
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0,
        similarity: Similarity = "centered_cosine",
        scale: Annotated[float, Field(gt=0)] = 12.0,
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
        self.dropout = Dropout(dropout)
        self.layers = ModuleList(
            _build_layer(layer or {"name": "star"}, dim)
            for _ in range(1 if share_layers else num_layers)
        )
        self.highway = Highway(dim) if highway else None
        self.readout = StarReadout(dim)

        for name, parameter in self.named_parameters():
            if ".norm_" not in name:  # A layer norm must start as the identity.
                torch.nn.init.uniform_(parameter, -(dim**-0.5), dim**-0.5)

    def forward(self, graph: Data) -> Encoding:
        batch_size = graph.click_count.size(0)
        graph = round_up_shapes(graph)
        embedded, items = gather_rows(self.item_embedding, graph.x)
        if self.normalize_inputs:
            embedded = normalize(embedded, self.similarity)
        embedded = self.dropout(embedded)

        x, star = self._propagate(embedded, graph)
        if self.highway is not None:
            x = self.highway(embedded, x)
        clicks = x.index_select(0, graph.click_index)
        if self.positions != "none":
            position = self._position(graph.click_count, clicks.size(0))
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

    def _position(self, click_count: Tensor, total: int) -> Tensor:
        bounds = cumsum(click_count)
        click = torch.arange(total, device=click_count.device)
        if self.positions == "forward":
            position = click - bounds[:-1].repeat_interleave(click_count, output_size=total)
        else:
            position = bounds[1:].repeat_interleave(click_count, output_size=total) - 1 - click
        return position.clamp(max=self.position_embedding.size(0) - 1)  # The filler may be longer.


def _build_layer(config: dict[str, Any], dim: int) -> torch.nn.Module:
    layer_class, options = look_up(LAYERS, config, "model.layer")
    try:
        return build(layer_class, options, "model.layer", channels=dim)
    except ValueError as error:
        raise SessgnnError(f"Bad option in 'model.layer': {error}.") from None
