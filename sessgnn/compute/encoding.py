from dataclasses import dataclass
from typing import Literal

import torch.nn.functional as F
from torch import Tensor

Similarity = Literal["centered_cosine", "cosine", "dot"]

_MIN_NORM = 1e-12


def normalize(vectors: Tensor, similarity: Similarity) -> Tensor:
    """Maps rows to the vectors whose dot product is ``similarity``."""
    if similarity == "centered_cosine":
        dim = vectors.size(-1)
        # A layer norm is the same but for a factor, and is one kernel in each direction.
        weight = vectors.new_full((dim,), dim**-0.5)
        return F.layer_norm(vectors, (dim,), weight, eps=_MIN_NORM**2)
    if similarity == "cosine":
        return F.normalize(vectors, dim=-1, eps=_MIN_NORM)
    return vectors


@dataclass(frozen=True)
class Encoding:
    """What a model makes of a batch: ``logits[b, i] = scale * similarity(session[b], items[i])``.

    The logits stay implicit, so that losses and ranking can work through them in chunks.
    """

    session: Tensor
    """``[B, d]``"""
    items: Tensor
    """``[N, d]``, not normalised."""
    similarity: Similarity = "dot"
    scale: float = 1.0

    def queries(self) -> Tensor:
        """``[B, d]`` vectors whose dot product with a normalised item is the logit."""
        return self.scale * normalize(self.session.to(self.items.dtype), self.similarity)
