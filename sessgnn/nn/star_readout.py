import torch
from torch import Tensor
from torch.nn import Linear, Module
from torch_geometric.nn.inits import reset
from torch_geometric.utils import scatter


class StarReadout(Module):
    r"""The readout of `"Star Graph Neural Networks for Session-based Recommendation"
    <https://doi.org/10.1145/3340531.3412014>`_: one vector for a session, from its clicks
    :math:`\mathbf{u}_1 \dots \mathbf{u}_m` and its star :math:`\mathbf{s}`.

    .. math::
        \gamma_t &= \mathbf{w}_0 \cdot \sigma(\mathbf{W}_1 \mathbf{u}_t + \mathbf{W}_2 \mathbf{s}
        + \mathbf{W}_3 \mathbf{u}_m + \mathbf{b})

        \mathbf{z} &= \mathbf{W}_4 [\textstyle\sum_t \gamma_t \mathbf{u}_t \,\|\, \mathbf{u}_m]

    Args:
        channels: Size of each input and output vector.

    Shapes:
        - **input:** ``clicks [K, channels]`` in click order, session after session;
          ``click_count [B]``, each at least 1; ``star [B, channels]``
        - **output:** ``[B, channels]``
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.lin_click = Linear(channels, channels, bias=False)
        self.lin_star = Linear(channels, channels, bias=False)
        self.lin_last = Linear(channels, channels)
        self.lin_weight = Linear(channels, 1, bias=False)
        self.lin_out = Linear(2 * channels, channels, bias=False)

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def forward(self, clicks: Tensor, click_count: Tensor, star: Tensor) -> Tensor:
        session = torch.repeat_interleave(click_count, output_size=clicks.size(0))
        last = clicks.index_select(0, click_count.cumsum(0) - 1)
        context = (self.lin_star(star) + self.lin_last(last)).index_select(0, session)
        weight = self.lin_weight((self.lin_click(clicks) + context).sigmoid())
        summary = scatter(weight * clicks, session, dim_size=star.size(0))
        return self.lin_out(torch.cat([summary, last], dim=-1))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels})"
