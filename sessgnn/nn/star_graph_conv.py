from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear, Module
from torch_geometric.nn.inits import reset
from torch_geometric.typing import OptTensor
from torch_geometric.utils import scatter, softmax

from sessgnn.nn.base_conv import BaseConv, refuse_pair
from sessgnn.nn.gated_session_conv import GatedSessionConv
from sessgnn.transforms.indexing import num_groups


class StarGraphConv(BaseConv):
    r"""The layer of `"Star Graph Neural Networks for Session-based Recommendation"
    <https://doi.org/10.1145/3340531.3412014>`_. Satellites exchange messages through a
    :class:`GatedSessionConv`, giving :math:`\hat{\mathbf{x}}`, take in their star through a gate,
    and then update the star by attention.

    .. math::
        \alpha_i &= \sigma(\mathbf{W}_{q1} \hat{\mathbf{x}}_i \cdot \mathbf{W}_{k1} \mathbf{s}
        / \sqrt{d})

        \mathbf{x}'_i &= (1 - \alpha_i) \hat{\mathbf{x}}_i + \alpha_i \mathbf{s}

        \mathbf{s}' &= \sum_i \mathrm{softmax}_i(\mathbf{W}_{k2} \mathbf{x}'_i \cdot
        \mathbf{W}_{q2} \mathbf{s} / \sqrt{d}) \, \mathbf{x}'_i

    The paper has no :math:`\sigma`. The authors' code has it, but has no :math:`\mathbf{W}` and
    does not scale the attention.

    Args:
        channels: Size of each input and output vector.
        gate_projection: Whether to use :math:`\mathbf{W}_{q1}` and :math:`\mathbf{W}_{k1}`.
        gate_sigmoid: Whether to use :math:`\sigma`.
        attention_projection: Whether to use :math:`\mathbf{W}_{q2}` and :math:`\mathbf{W}_{k2}`.
        attention_scaling: Whether to divide the attention logits by :math:`\sqrt{d}`.
        **kwargs: Options of the :class:`GatedSessionConv`. Like edge masks, they apply to
            ``edge_index`` and not to the links with the stars.

    Shapes:
        - **input:** ``x [V, channels]``, ``edge_index [2, E]``; optional ``star_index [V]``, the
          star of each node (a PyG ``batch`` vector works; default: one star); optional
          ``star [B, channels]`` (default: the mean of each star's satellites); optional
          ``vector_id [V]``, as for the :class:`GatedSessionConv`
        - **output:** satellites ``[V, channels]`` and stars ``[B, channels]``
    """

    def __init__(
        self,
        channels: int,
        gate_projection: bool = True,
        gate_sigmoid: bool = True,
        attention_projection: bool = True,
        attention_scaling: bool = True,
        **kwargs: Any,
    ) -> None:
        # PyG reads a model's flow from its first layer.
        super().__init__(flow=kwargs.get("flow", "source_to_target"))
        self.channels = channels
        self.gate_projection = gate_projection
        self.gate_sigmoid = gate_sigmoid
        self.attention_projection = attention_projection
        self.attention_scaling = attention_scaling
        self.conv = GatedSessionConv(channels, **kwargs)
        self.gate = _StarProbe(channels, gate_projection, scaled=True)
        self.attention = _StarProbe(channels, attention_projection, attention_scaling)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.conv.reset_parameters()
        reset(self.gate)
        reset(self.attention)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        star_index: OptTensor = None,
        star: OptTensor = None,
        vector_id: OptTensor = None,
    ) -> tuple[Tensor, Tensor]:
        refuse_pair(x, "a star is updated from all of its satellites, the sources included")
        if star_index is None:
            star_index = edge_index.new_zeros(x.size(0))
        if star is None:
            star = scatter(x, star_index, dim_size=num_groups(star_index), reduce="mean")
        x = self.conv(x, edge_index, vector_id=vector_id)
        star = star.to(x.dtype)

        alpha = (x * self.gate(star).index_select(0, star_index)).sum(-1, keepdim=True)
        if self.gate_sigmoid:
            alpha = alpha.sigmoid()
        x = x.lerp(star.index_select(0, star_index), alpha.to(x.dtype))

        to_star = torch.stack([torch.arange(x.size(0), device=x.device), star_index])
        size = self._size(x.size(0), star.size(0))
        # propagate_type: (x: Tensor, probe: Tensor)
        star = self.propagate(self._oriented(to_star), x=x, probe=self.attention(star), size=size)
        return x, star

    def message(self, x: Tensor, probe: Tensor, index: Tensor, size_i: int) -> Tensor:
        # Satellite k has exactly one link, edge k, so x needs no gathering.
        logit = (x * probe.index_select(0, index)).sum(-1, keepdim=True)
        return softmax(logit, index, num_nodes=size_i) * x

    def explain_message(self, inputs: Tensor) -> Tensor:
        return inputs  # The mask is for edge_index, and self.conv applies it.

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.channels}, gate_projection={self.gate_projection}, "
            f"gate_sigmoid={self.gate_sigmoid}, attention_projection={self.attention_projection}, "
            f"attention_scaling={self.attention_scaling})"
        )


class _StarProbe(Module):
    """Maps a star s to the p for which x·p = (W x)·(W' s), so that the projections are paid once
    for each star and not for each satellite."""

    def __init__(self, channels: int, projected: bool, scaled: bool) -> None:
        super().__init__()
        self.scale = channels**-0.5 if scaled else 1.0
        self.lin_star = Linear(channels, channels, bias=False) if projected else None
        self.lin_satellite = Linear(channels, channels, bias=False) if projected else None

    def forward(self, star: Tensor) -> Tensor:
        if self.lin_star is not None and self.lin_satellite is not None:
            star = self.lin_star(star) @ self.lin_satellite.weight
        return star * self.scale
