"""Tells the weights that a constructor left empty or at a random start from those that it set."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import TorchDispatchMode

_aten = torch.ops.aten
_ALLOCATIONS = (_aten.empty, _aten.empty_like, _aten.new_empty, _aten.empty_strided)
_DRAWS = (_aten.uniform_, _aten.normal_)


class Construction(TorchDispatchMode):
    """While active, empty tensors hold NaN, and each random draw in place is noted."""

    def __init__(self) -> None:
        super().__init__()
        self._draws: set[tuple[int, float]] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func.overloadpacket in _ALLOCATIONS and _has_values(result):
            result.fill_(torch.nan)
        elif func.overloadpacket in _DRAWS and _has_values(result):
            self._draws.add(_signature(result))
        return result

    def keep(self, module: Module) -> None:
        """Counts its random draws as values that were set."""
        self._draws -= {_signature(p) for p in module.parameters() if _has_values(p)}

    def unset(self, module: Module) -> list[str]:
        """The trainable parameters that are all empty, or still hold a random draw."""
        return [
            name
            for name, weight in module.named_parameters()
            if weight.requires_grad
            and _has_values(weight)
            and (_signature(weight) in self._draws or weight.isnan().all())
        ]


_active: ContextVar[Construction | None] = ContextVar("construction", default=None)


def active_construction() -> Construction | None:
    return _active.get()


@contextmanager
def constructing() -> Iterator[Construction]:
    """A constructor that is called by another joins that one's."""
    if (construction := _active.get()) is not None:
        yield construction
        return
    construction = Construction()
    token = _active.set(construction)
    try:
        with construction:
            yield construction
    finally:
        _active.reset(token)


@torch.no_grad()
def draw_empty_weights(module: Module) -> None:
    """Whatever is still empty is drawn from ±1/√width."""
    for weight in module.parameters():
        if _has_values(weight) and weight.sum().isnan():
            bound = (weight.size(-1) if weight.dim() else 1) ** -0.5
            drawn = weight.clone().uniform_(-bound, bound)
            weight.copy_(drawn.where(weight.isnan(), weight))


def _has_values(tensor: Tensor) -> bool:
    if is_lazy(tensor) or tensor.is_meta:
        return False
    return tensor.is_floating_point() and tensor.layout == torch.strided


def _signature(weight: Tensor) -> tuple[int, float]:
    # Blind to signs, which SoftAttentionReadout drops from its own draw.
    return weight.numel(), torch.linalg.vector_norm(weight.detach(), 1).item()
