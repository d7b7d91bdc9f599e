import torch
from torch import Tensor
from torch.nn import Linear, Module
from torch_geometric.nn.inits import reset
from torch_geometric.typing import OptTensor
from torch_geometric.utils import scatter, softmax

from sessgnn.transforms.indexing import last_of, mean_of


class ClickAttention(Module):
    r"""Sums a session's clicks :math:`\mathbf{u}_1 \dots \mathbf{u}_m`, each weighed against the
    last one and a vector :math:`\mathbf{s}` for the whole session. NARM, STAMP, SR-GNN, LESSR and
    SGNN-HN all read a session out this way.

    .. math::
        \gamma_t &= \mathbf{w}_0 \cdot \sigma(\mathbf{W}_1 \mathbf{u}_t + \mathbf{W}_2 \mathbf{s}
        + \mathbf{W}_3 \mathbf{u}_m + \mathbf{b})

        \mathbf{a} &= \textstyle\sum_t \gamma_t \mathbf{u}_t

    Args:
        channels: Size of each input and output vector.
        star: Whether the attention also reads the star node's vector.
        normalize: Whether to apply a softmax to :math:`\gamma`.

    Shapes:
        - **input:** ``clicks [K, channels]`` in click order, session after session;
          ``click_count [B]``, each at least 1; optional ``star [B, channels]`` (default: the mean
          of each session's clicks)
        - **output:** ``[B, channels]``
    """

    def __init__(self, channels: int, star: bool = True, normalize: bool = False) -> None:
        super().__init__()
        self.channels = channels
        self.normalize = normalize
        self.lin_click = Linear(channels, channels, bias=False)
        self.lin_star = Linear(channels, channels, bias=False) if star else None
        self.lin_last = Linear(channels, channels)
        self.lin_weight = Linear(channels, 1, bias=False)

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def forward(self, clicks: Tensor, click_count: Tensor, star: OptTensor = None) -> Tensor:
        return self._attend(clicks, click_count, last_of(clicks, click_count), star)

    def _attend(self, clicks: Tensor, click_count: Tensor, last: Tensor, star: OptTensor) -> Tensor:
        size = click_count.size(0)
        session = torch.repeat_interleave(click_count, output_size=clicks.size(0))
        context = self.lin_last(last)
        if self.lin_star is not None:
            if star is None:
                star = mean_of(clicks, click_count)
            context = self.lin_star(star) + context
        context = context.index_select(0, session)
        weight = self.lin_weight((self.lin_click(clicks) + context).sigmoid())
        if self.normalize:
            weight = softmax(weight, session, num_nodes=size)
        return scatter(weight * clicks, session, dim_size=size)

    def __repr__(self) -> str:
        options = ", star=False" * (self.lin_star is None) + ", normalize=True" * self.normalize
        return f"{type(self).__name__}({self.channels}{options})"
