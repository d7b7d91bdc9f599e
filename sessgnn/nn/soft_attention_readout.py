from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import Embedding, Linear, Module
from torch_geometric.nn.inits import reset
from torch_geometric.utils import scatter

from sessgnn.transforms.indexing import at_positions, mean_of, positions

ReadoutValues = Literal["positioned", "inputs", "both"]


class SoftAttentionReadout(Module):
    r"""The readout of COTREC and DHCN: one vector for a session, from its clicks
    :math:`\mathbf{x}_1 \dots \mathbf{x}_m` and their mean :math:`\bar{\mathbf{x}}`.

    .. math::
        \mathbf{x}^*_t &= \tanh(\mathbf{W}_1 [\mathbf{x}_t \,\|\, \mathbf{p}_{m-t+1}] + \mathbf{b})

        \alpha_t &= \mathbf{f} \cdot \sigma(\mathbf{W}_2 \bar{\mathbf{x}} + \mathbf{W}_3
        \mathbf{x}^*_t + \mathbf{c})

        \theta &= \textstyle\sum_t \alpha_t \mathbf{x}^*_t

    Args:
        channels: Size of each input and output vector.
        num_positions: Reversed positions to learn; earlier clicks share the last one. With 0,
            :math:`\mathbf{x}^*_t = \tanh(\mathbf{x}_t)`.
        attention: Whether to weight the clicks by :math:`\alpha_t` rather than :math:`1 / m`.
        values: What is summed: the ``"positioned"`` :math:`\mathbf{x}^*_t` as in the papers, the
            ``"inputs"`` :math:`\mathbf{x}_t` as in the authors' code, or ``"both"`` added up. With
            inputs alone, a session of one click can point only at that same item.

    Shapes:
        - **input:** ``clicks [K, channels]`` in click order, session after session;
          ``click_count [B]``, each at least 1
        - **output:** ``[B, channels]``
    """

    def __init__(
        self,
        channels: int,
        num_positions: int,
        attention: bool = True,
        values: ReadoutValues = "positioned",
    ) -> None:
        super().__init__()
        if values not in get_args(ReadoutValues):
            raise ValueError(f"values must be one of {get_args(ReadoutValues)}, not {values!r}")
        self.channels = channels
        # A plain mean of the inputs has no use for positions.
        self.num_positions = num_positions if attention or values != "inputs" else 0
        self.attention = attention
        self.values = values
        if self.num_positions:
            self.position = Embedding(num_positions, channels)
            self.lin_click = Linear(channels, channels, bias=False)
            self.lin_position = Linear(channels, channels)
        if attention:
            self.lin_mean = Linear(channels, channels)
            self.lin_positioned = Linear(channels, channels, bias=False)
            self.lin_weight = Linear(channels, 1, bias=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)
        self.make_attention_positive()

    def make_attention_positive(self) -> None:
        """For initialisation. A cosine passes no gradient to the sign of the weights, so a model
        that began by pointing away from a session's own items would never turn round."""
        if self.attention:
            self.lin_weight.weight.data.abs_()

    def forward(self, clicks: Tensor, click_count: Tensor) -> Tensor:
        size = click_count.size(0)
        session = torch.repeat_interleave(click_count, output_size=clicks.size(0))
        positioned = self._add_positions(clicks, click_count).tanh()
        values = clicks if self.values == "inputs" else positioned
        if self.values == "both":
            values = values + clicks
        if not self.attention:
            return mean_of(values, click_count)
        context = self.lin_mean(mean_of(clicks, click_count)).index_select(0, session)
        weight = self.lin_weight((self.lin_positioned(positioned) + context).sigmoid())
        return scatter(weight * values, session, dim_size=size)

    def _add_positions(self, clicks: Tensor, click_count: Tensor) -> Tensor:
        if not self.num_positions:
            return clicks
        position = positions(click_count, clicks.size(0), reverse=True)
        # Projected once for each position, not for each click.
        projected = self.lin_position(self.position.weight)
        return self.lin_click(clicks) + at_positions(projected, position, projected.dtype)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.channels}, num_positions={self.num_positions}, "
            f"attention={self.attention}, values={self.values!r})"
        )
