from pydantic import PositiveInt
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.models.base import Depth, Length, Rate, Scale, Width
from sessgnn.models.embedding import EmbeddingModel
from sessgnn.nn import AttentionMixer
from sessgnn.transforms import ToClickSequence


class AttenMixer(EmbeddingModel):
    """Atten-Mixer, from Zhang et al., "Efficiently Leveraging Multi-level User Intent for
    Session-based Recommendation via Atten-Mixer Network", WSDM 2023: unit embeddings and an
    :class:`AttentionMixer`, with no graph layer.

    Departures, from the authors' code: heads split the channels, where a reshape there also mixes
    clicks; each query has unit length, and not each channel across the queries; padding takes no
    attention; dropout is on the embeddings alone; a width of 100 and a scale of 12, not 256 and 16.
    """

    filler = "many"

    def __init__(
        self,
        num_items: int,
        dim: Width = 100,
        levels: Depth = 7,
        heads: PositiveInt = 8,
        max_length: Length = 20,
        dropout: Rate = 0.1,
        scale: Scale = 12.0,
    ) -> None:
        transform = ToClickSequence(max_length)
        super().__init__(num_items, dim, transform, dropout, "cosine", scale, normalize_inputs=True)
        self.readout = AttentionMixer(dim, levels, heads)
        self.initialize(dim)

    def encode(self, x: Tensor, graph: Data) -> Tensor:
        return self.readout(x, graph.click_count)
