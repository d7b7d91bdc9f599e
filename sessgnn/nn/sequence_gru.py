from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module

from sessgnn.transforms.indexing import step_order


class SequenceGRU(Module):
    """:class:`torch.nn.GRU` over sequences laid end to end, each from a state of zeros. It never
    pads, and projects all inputs in one product. It gives first derivatives only.

    Args:
        in_channels: Size of each input vector.
        channels: Size of the state.

    Shapes:
        - **input:** ``x [K, in_channels]``, sequence after sequence; ``count [B]``
        - **output:** ``[K, channels]``, the state after each input
    """

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.channels = channels
        self.lin_input = Linear(in_channels, 3 * channels)
        self.lin_state = Linear(channels, 3 * channels)

    def reset_parameters(self) -> None:
        self.lin_input.reset_parameters()
        self.lin_state.reset_parameters()

    def forward(self, x: Tensor, count: Tensor) -> Tensor:
        return self.recur(self.lin_input(x), count)

    def recur(self, projected: Tensor, count: Tensor) -> Tensor:
        """``forward``, for inputs that have been through ``lin_input``."""
        weight, bias = self.lin_state.weight, self.lin_state.bias
        # Each step has another shape, and bf16 would compile a kernel for each.
        with torch.autocast(weight.device.type, enabled=False):
            return _recur(projected.to(weight.dtype), count, weight, bias)[0].to(projected.dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.channels})"


# Operators of their own, because no compiler can trace a loop whose length is in the data.
@torch.library.custom_op("sessgnn::gru", mutates_args=())
def _recur(projected: Tensor, count: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """The states; and by step the reset, update and new gates, the state's term in the new gate,
    and the state before."""
    index, sizes = step_order(count, len(projected))
    width = weight.size(1)
    inputs = projected.index_select(0, index.argsort())
    states, saved = inputs.new_empty(len(inputs), width), inputs.new_empty(5, len(inputs), width)
    start, before = 0, inputs.new_zeros(max(sizes, default=0), width)
    for size in sizes:
        rows, before = slice(start, start + size), before[:size]
        from_state = (F.linear(before, weight, bias) if start else bias).chunk(3, dim=-1)
        from_input = inputs[rows].chunk(3, dim=-1)
        reset, update, new = saved[:3, rows]
        torch.add(from_input[0], from_state[0], out=reset).sigmoid_()
        torch.add(from_input[1], from_state[1], out=update).sigmoid_()
        torch.addcmul(from_input[2], reset, from_state[2], out=new).tanh_()
        saved[3, rows], saved[4, rows] = from_state[2], before
        start, before = start + size, torch.lerp(new, before, update, out=states[rows])
    return states.index_select(0, index), saved


@torch.library.custom_op("sessgnn::gru_backward", mutates_args=())
def _recur_backward(
    grad: Tensor, count: Tensor, saved: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    index, sizes = step_order(count, len(grad))
    grad = grad.index_select(0, index.argsort())
    reset, update, new, state_term, before = saved
    d_new = (1 - update) * (1 - new * new)
    d_state_term = d_new * reset
    d_reset = d_state_term * state_term * (1 - reset)
    d_update = (before - new) * update * (1 - update)
    grad_gates = torch.stack([d_reset, d_update, d_state_term], dim=1)

    start, later = len(grad), grad[:0]
    for size in reversed(sizes):
        start -= size
        rows = slice(start, start + size)
        grad[start : start + len(later)] += later
        grad_gates[rows] *= grad[rows].unsqueeze(1)
        if start:
            later = torch.addmm(grad[rows] * update[rows], grad_gates[rows].flatten(1), weight)
    first = max(sizes, default=0)  # The first step's state is all zeros.
    grad_weight = grad_gates[first:].flatten(1).T @ before[first:]
    grad_bias = grad_gates.sum(0).flatten()
    grad_gates[:, 2] = d_new * grad
    return grad_gates.flatten(1).index_select(0, index), grad_weight, grad_bias


@_recur.register_fake
def _(projected: Tensor, count: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    shape = (projected.size(0), weight.size(1))
    return projected.new_empty(shape), projected.new_empty(5, *shape)


@_recur_backward.register_fake
def _(grad: Tensor, count: Tensor, saved: Tensor, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    gates = weight.size(0)
    return grad.new_empty(grad.size(0), gates), torch.empty_like(weight), weight.new_empty(gates)


def _setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(inputs[1], output[1], inputs[2])


def _backward(ctx: Any, grad: Tensor, _: Tensor | None) -> tuple[Tensor | None, ...]:
    grad_projected, grad_weight, grad_bias = _recur_backward(grad, *ctx.saved_tensors)
    return grad_projected, None, grad_weight, grad_bias


_recur.register_autograd(_backward, setup_context=_setup_context)
