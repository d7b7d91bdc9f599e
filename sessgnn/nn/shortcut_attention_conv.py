from typing import Any

from torch import Tensor
from torch.nn import Linear
from torch_geometric.typing import PairTensor
from torch_geometric.utils import softmax

from sessgnn.nn.base_conv import BaseConv, widths


class ShortcutAttentionConv(BaseConv):
    r"""The shortcut graph attention of `"Handling Information Loss of Graph Neural Networks for
    Session-based Recommendation" <https://doi.org/10.1145/3394486.3403170>`_.

    .. math::
        \mathbf{x}'_i = \sum_{j \to i} \mathrm{softmax}_j \left( \mathbf{p} \cdot
        \sigma(\mathbf{W}_k \mathbf{x}_j + \mathbf{W}_q \mathbf{x}_i + \mathbf{b}) \right)
        \mathbf{W}_v \mathbf{x}_j

    Args:
        in_channels: Size of each input vector, or a pair of the sources' and the targets' sizes.
        out_channels: Size of each output vector.
        **kwargs: Options of ``MessagePassing``. ``aggr`` reduces the attention-weighted messages.

    Shapes:
        - **input:** ``x [V, in_channels]``, ``edge_index [2, E]``
        - **output:** ``[V, out_channels]``; zeros for a node with no incoming edge

        ``x`` may be a pair ``(x_source, x_target)``; the output is then for the targets.
    """

    def __init__(
        self, in_channels: int | tuple[int, int], out_channels: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.in_channels = in_channels
        self.out_channels = out_channels
        source_channels, target_channels = widths(in_channels)
        self.lin_query = Linear(target_channels, out_channels)
        self.lin_key = Linear(source_channels, out_channels, bias=False)
        self.lin_value = Linear(source_channels, out_channels, bias=False)
        self.lin_weight = Linear(out_channels, 1, bias=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for layer in (self.lin_query, self.lin_key, self.lin_value, self.lin_weight):
            layer.reset_parameters()

    def forward(self, x: Tensor | PairTensor, edge_index: Tensor) -> Tensor:
        source, target = self._pair(x)
        # propagate_type: (query: Tensor, key: Tensor, value: Tensor)
        return self.propagate(
            edge_index,
            query=self.lin_query(target),
            key=self.lin_key(source),
            value=self.lin_value(source),
        )

    def message(
        self, query_i: Tensor, key_j: Tensor, value_j: Tensor, index: Tensor, size_i: int
    ) -> Tensor:
        # Not a product, for which bf16 would compile a kernel for each number of edges.
        weight = self.lin_weight.weight.to(key_j.dtype)
        logit = ((query_i + key_j).sigmoid() * weight).sum(-1, keepdim=True)
        return softmax(logit, index, num_nodes=size_i) * value_j

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels})"
