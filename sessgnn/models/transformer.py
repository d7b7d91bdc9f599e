import torch
from torch import Tensor
from torch.nn import LayerNorm, Module, ModuleList, Parameter

from sessgnn.models.embedding import add_positions
from sessgnn.nn import SelfAttentionConv


class Transformer(Module):
    """Positions, a layer norm, and layers of self-attention, over sessions laid end to end."""

    def __init__(self, dim: int, num_layers: int, heads: int, length: int, causal: bool) -> None:
        super().__init__()
        self.position_embedding = Parameter(torch.empty(length, dim))
        self.norm = LayerNorm(dim)
        self.blocks = ModuleList(SelfAttentionConv(dim, heads, causal) for _ in range(num_layers))

    def forward(self, x: Tensor, count: Tensor) -> Tensor:
        """``[K, dim]`` to the same. Positions count from each session's first row."""
        x = self.norm(add_positions(x, count, self.position_embedding, reverse=False))
        return SelfAttentionConv.through(self.blocks, x, count)
