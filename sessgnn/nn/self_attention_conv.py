import torch
from torch import Tensor
from torch.nn import LayerNorm, Linear, ReLU, Sequential
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.inits import reset
from torch_geometric.typing import OptTensor
from torch_geometric.utils import softmax

from sessgnn.transforms.indexing import pairs_within


class SelfAttentionConv(MessagePassing):
    """A Transformer encoder layer (`"Attention Is All You Need"
    <https://arxiv.org/abs/1706.03762>`_) in which every node attends to all nodes of its graph.

    Equal to :class:`torch.nn.TransformerEncoderLayer` without dropout, but it never pads: its
    cost is the sum of the graphs' squared sizes.

    Args:
        channels: Size of each input and output vector.
        heads: Number of attention heads. Must divide ``channels``.

    Shapes:
        - **input:** ``x [V, channels]``, optional ``batch [V]`` (default: one graph)
        - **output:** ``[V, channels]``
    """

    def __init__(self, channels: int, heads: int = 1) -> None:
        super().__init__(aggr="sum", node_dim=0)
        if heads < 1 or channels % heads:
            raise ValueError(f"heads={heads} must be a positive divisor of the width, {channels}")
        self.channels = channels
        self.heads = heads
        self.lin_qkv = Linear(channels, 3 * channels)
        self.lin_out = Linear(channels, channels)
        self.feed_forward = Sequential(
            Linear(channels, 4 * channels), ReLU(), Linear(4 * channels, channels)
        )
        self.norm_attention = LayerNorm(channels)
        self.norm_feed_forward = LayerNorm(channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for child in self.children():
            reset(child)

    def forward(self, x: Tensor, batch: OptTensor = None) -> Tensor:
        if batch is None:
            batch = torch.zeros(x.size(0), dtype=torch.long, device=x.device)
        query, key, value = self.lin_qkv(x).unflatten(-1, (3, self.heads, -1)).unbind(1)
        # propagate_type: (query: Tensor, key: Tensor, value: Tensor)
        attended = self.propagate(pairs_within(batch), query=query, key=key, value=value)
        x = self.norm_attention(x + self.lin_out(attended.flatten(1)))
        return self.norm_feed_forward(x + self.feed_forward(x))

    def message(
        self, query_i: Tensor, key_j: Tensor, value_j: Tensor, index: Tensor, size_i: int
    ) -> Tensor:
        logit = (query_i * key_j).sum(-1, keepdim=True) * query_i.size(-1) ** -0.5
        return softmax(logit, index, num_nodes=size_i) * value_j

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, heads={self.heads})"
