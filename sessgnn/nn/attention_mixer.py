import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import LayerNorm, Linear, Module, ModuleList
from torch_geometric.nn.inits import reset
from torch_geometric.utils import scatter, softmax

_POOLING_NORM = 4


class AttentionMixer(Module):
    r"""The readout of Atten-Mixer, from "Efficiently Leveraging Multi-level User Intent for
    Session-based Recommendation via Atten-Mixer Network". Level :math:`l` asks with the last
    :math:`l` of the clicks :math:`\mathbf{u}_1 \dots \mathbf{u}_m`, and each head pools the levels'
    attention maps. A session that is too short has zeros for the missing clicks.

    .. math::
        \mathbf{q}_l &= \mathrm{unit}(\mathbf{W}_l [\mathbf{u}_m \| \dots \| \mathbf{u}_{m-l+1}])

        \alpha_{lt} &= \mathrm{softmax}_t (2 \sigma(\mathbf{Q} \mathbf{q}_l \cdot \mathbf{K}
        \mathbf{u}_t))

        \mathbf{a} &= \textstyle\sum_t \mathrm{softmax}_t (2 (\sum_l \alpha_{lt}^4)^{1/4}) \,
        \mathbf{V} \mathbf{u}_t

        \mathbf{z} &= \mathbf{W} [\mathrm{LayerNorm}(\|_{heads} \, \mathbf{a}) \,\|\, \mathbf{u}_m]

    Args:
        channels: Size of each input and output vector.
        levels: Number of queries.
        heads: Number of heads. Each has its share of ``channels``, rounded up.

    Shapes:
        - **input:** ``clicks [K, channels]`` in click order, session after session;
          ``click_count [B]``, each at least 1
        - **output:** ``[B, channels]``
    """

    def __init__(self, channels: int, levels: int = 7, heads: int = 8) -> None:
        super().__init__()
        self.channels = channels
        self.levels = levels
        self.heads = heads
        width = heads * math.ceil(channels / heads)
        self.lin_levels = ModuleList(Linear((n + 1) * channels, channels) for n in range(levels))
        self.lin_query = Linear(channels, width)
        self.lin_key_value = Linear(channels, 2 * width)
        self.norm = LayerNorm(width)
        self.lin_out = Linear(width + channels, channels)

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def forward(self, clicks: Tensor, click_count: Tensor) -> Tensor:
        size, width = click_count.size(0), self.channels
        session = torch.repeat_interleave(click_count, output_size=clicks.size(0))
        back = torch.arange(1, self.levels + 1, device=clicks.device)
        index = (click_count.cumsum(0).unsqueeze(1) - back).clamp(min=0).flatten()
        recent = clicks.index_select(0, index).view(size, self.levels, width)
        recent = (recent * (back <= click_count.unsqueeze(1)).unsqueeze(2)).flatten(1)
        levels = [lin(recent[:, : (n + 1) * width]) for n, lin in enumerate(self.lin_levels)]
        query = self.lin_query(F.normalize(torch.stack(levels, dim=1), dim=-1))

        query = query.index_select(0, session).unflatten(-1, (self.heads, -1))
        key, value = self.lin_key_value(clicks).unflatten(-1, (2, self.heads, -1)).unbind(1)
        match = (query * key.unsqueeze(1)).sum(-1).sigmoid()
        maps = softmax(2 * match, session, num_nodes=size)
        pooled = maps.pow(_POOLING_NORM).sum(1).pow(1 / _POOLING_NORM)
        weight = softmax(2 * pooled, session, num_nodes=size).unsqueeze(-1)
        summary = scatter((weight * value).flatten(1), session, dim_size=size)
        return self.lin_out(torch.cat([self.norm(summary), recent[:, :width]], dim=-1))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, levels={self.levels}, heads={self.heads})"
