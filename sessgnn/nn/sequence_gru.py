from typing import Any

import torch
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
    """The states; and in step order the reset, update and new gates, the state's term in the new
    gate, and the state before. Small steps cost only their calls, so all are cut out at once."""
    index, sizes = step_order(count, len(projected))
    width, first = weight.size(1), max(sizes, default=0)
    saved = projected.new_empty(len(projected), 5 * width)
    saved[:, : 3 * width].index_copy_(0, index, projected)
    states, from_state = projected.new_empty(len(saved), width), torch.empty_like(projected)
    from_state[:first] = bias
    reset, update, new, state_term, before = saved.split(width, dim=1)
    before[:first] = 0
    gate_terms, new_terms = from_state.split(2 * width, dim=1)
    parts = (from_state, gate_terms, new_terms, saved[:, : 2 * width], reset, update, new, before)
    state, transposed = None, weight.T
    for terms, gate_term, new_term, gates, r, z, n, h, out in _steps(sizes, *parts, states):
        if state is not None:
            torch.addmm(bias, h.copy_(state[: len(h)]), transposed, out=terms)
        gates.add_(gate_term).sigmoid_()
        state = torch.lerp(n.addcmul_(r, new_term).tanh_(), h, z, out=out)
    state_term.copy_(new_terms)
    return states.index_select(0, index), saved


@torch.library.custom_op("sessgnn::gru_backward", mutates_args=())
def _recur_backward(
    grad: Tensor, count: Tensor, saved: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    index, sizes = step_order(count, len(grad))
    grad = torch.empty_like(grad, memory_format=torch.contiguous_format).index_copy_(0, index, grad)
    reset, update, new, state_term, before = saved.chunk(5, dim=1)
    d_new = torch.ops.aten.tanh_backward(1 - update, new)
    d_state_term = d_new * reset
    d_reset = torch.ops.aten.sigmoid_backward(d_new * state_term, reset)
    d_update = torch.ops.aten.sigmoid_backward(before - new, update)
    grad_gates = torch.stack([d_reset, d_update, d_state_term], dim=1)
    flat = grad_gates.flatten(1)

    steps = _steps(sizes, grad_gates, flat, grad, grad.unsqueeze(1), update)
    for step in reversed(range(len(steps))):
        gates, flat_gates, own, for_each_gate, z = steps[step]
        gates.mul_(for_each_gate)
        if step:
            steps[step - 1][2][: len(own)].addcmul_(own, z).addmm_(flat_gates, weight)
    first = max(sizes, default=0)  # The first step's state is all zeros.
    grad_weight, grad_bias = flat[first:].T @ before[first:], flat.sum(0)
    torch.mul(d_new, grad, out=grad_gates[:, 2])
    return flat.index_select(0, index), grad_weight, grad_bias


def _steps(sizes: list[int], *tensors: Tensor) -> list[tuple[Tensor, ...]]:
    return list(zip(*(tensor.split(sizes) for tensor in tensors), strict=True))


@_recur.register_fake
def _(projected: Tensor, count: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    rows, width = projected.size(0), weight.size(1)
    return projected.new_empty(rows, width), projected.new_empty(rows, 5 * width)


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
