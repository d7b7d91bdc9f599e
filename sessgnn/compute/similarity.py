from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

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
        return _UnitLength.apply(vectors)
    return vectors


class _UnitLength(torch.autograd.Function):
    """``F.normalize`` in a quarter of the time: its backward pass makes far more temporaries."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        factor = vectors.norm(dim=-1, keepdim=True).clamp_(min=_MIN_NORM).reciprocal_()
        factor = factor.to(vectors.dtype)  # CUDA autocast takes norms in fp32.
        ctx.save_for_backward(vectors, factor)
        return vectors * factor

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        vectors, factor = ctx.saved_tensors
        work = grad * vectors
        along = work.sum(-1, keepdim=True) * factor * factor
        return torch.addcmul(grad, vectors, along, value=-1, out=work).mul_(factor)
