from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import LayerNorm, Linear, Module, ReLU, Sequential
from torch_geometric.nn.inits import reset
from torch_geometric.typing import OptTensor
from torch_geometric.utils import softmax

from sessgnn.nn.base_conv import BaseConv, refuse_pair
from sessgnn.transforms.indexing import last_of, pairs_within


class SelfAttentionConv(BaseConv):
    """A Transformer encoder layer (`"Attention Is All You Need"
    <https://arxiv.org/abs/1706.03762>`_) in which every node attends to all nodes of its graph.

    Equal to :class:`torch.nn.TransformerEncoderLayer` without dropout, but it never pads: its
    cost is the sum of the graphs' squared sizes.

    Args:
        channels: Size of each input and output vector.
        heads: Number of attention heads. Must divide ``channels``.
        causal: Whether a node attends only to itself and to the nodes before it.
        **kwargs: Options of ``MessagePassing``. ``aggr`` reduces the attention-weighted messages.
            It takes no edges, so it has no ``flow`` and edge masks leave it alone.

    Shapes:
        - **input:** ``x [V, channels]``, optional ``batch [V]`` (default: one graph), optional
          ``node_pairs`` from :meth:`pairs_of`, which a stack of layers can share
        - **output:** ``[V, channels]``
    """

    def __init__(self, channels: int, heads: int = 1, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self._flipped():
            raise self._refusal("flow", self.flow, "it takes no edges to flip")
        self.node_dim = 0  # Messages have a dimension for the heads.
        if heads < 1 or channels % heads:
            raise ValueError(f"heads={heads} must be a positive divisor of the width, {channels}")
        self.channels = channels
        self.heads = heads
        self.causal = causal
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

    def forward(self, x: Tensor, batch: OptTensor = None, node_pairs: OptTensor = None) -> Tensor:
        refuse_pair(x, "self-attention takes no edges to join two node types")
        if batch is None:
            batch = torch.zeros(x.size(0), dtype=torch.long, device=x.device)
        return self._attend(x, self.pairs_of(batch) if node_pairs is None else node_pairs)

    def pairs_of(self, batch: Tensor) -> Tensor:
        """``[2, P]`` Each node that is attended to, and the node that attends."""
        pairs = pairs_within(batch)
        return pairs[:, pairs[0] <= pairs[1]] if self.causal else pairs

    @staticmethod
    def through(layers: Iterable[Module], x: Tensor, count: Tensor) -> Tensor:
        """A stack of these layers, over graphs of ``count`` nodes laid end to end."""
        batch, pairs = torch.repeat_interleave(count, output_size=x.size(0)), None
        for layer in layers:
            assert isinstance(layer, SelfAttentionConv)
            pairs = layer.pairs_of(batch) if pairs is None else pairs
            x = layer(x, batch, pairs)
        return x

    @staticmethod
    def last_through(layers: Iterable[Module], x: Tensor, count: Tensor) -> Tensor:
        """``[B, channels]`` The last node of each graph after :meth:`through`. The top layer
        computes nothing else."""
        *lower, top = layers
        assert isinstance(top, SelfAttentionConv)
        return top.at_last(
            top.through(lower, x, count), torch.arange(len(x), device=x.device), count
        )

    def at_last(self, x: Tensor, index: Tensor, count: Tensor) -> Tensor:
        """``[B, channels]`` The output at the last node of each graph, where graphs are runs of
        ``count`` entries of ``index``, and so may share nodes."""
        graph = torch.repeat_interleave(count, output_size=len(index))
        return self._attend(x, torch.stack([index, graph]), last_of(index, count))

    def _attend(self, x: Tensor, edge_index: Tensor, targets: OptTensor = None) -> Tensor:
        query, key, value = self.lin_qkv(x).unflatten(-1, (3, self.heads, -1)).unbind(1)
        if targets is not None:
            x, query = x.index_select(0, targets), query.index_select(0, targets)
        size = (key.size(0), query.size(0))
        # propagate_type: (query: Tensor, key: Tensor, value: Tensor)
        attended = self.propagate(edge_index, query=query, key=key, value=value, size=size)
        x = self.norm_attention(x + self.lin_out(attended.flatten(1)))
        return self.norm_feed_forward(x + self.feed_forward(x))

    def message(
        self, query: Tensor, key_j: Tensor, value_j: Tensor, index: Tensor, size_i: int
    ) -> Tensor:
        logit = (query.index_select(0, index) * key_j).sum(-1, keepdim=True)
        return softmax(logit * query.size(-1) ** -0.5, index, num_nodes=size_i) * value_j

    def explain_message(self, inputs: Tensor) -> Tensor:
        return inputs  # The pairs of nodes are not the edges that the mask is for.

    def __repr__(self) -> str:
        causal = ", causal=True" * self.causal
        return f"{type(self).__name__}({self.channels}, heads={self.heads}{causal})"
