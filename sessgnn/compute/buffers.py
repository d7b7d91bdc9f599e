"""Keeps a training step from allocating anything of catalogue size."""

import math
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor


class BufferPool:
    """Lends CPU memory for large temporaries, and takes it back when the last tensor on it dies.

    Fresh memory of catalogue size costs more in page faults than the arithmetic done on it. A
    lent tensor is an ordinary one, so it can safely become a ``.grad`` or outlive its step.
    """

    def __init__(self) -> None:
        self._free: list[np.ndarray] = []

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
        if device.type != "cpu":  # Accelerators' allocators already reuse memory.
            return torch.empty(shape, dtype=dtype, device=device)
        size = math.prod(shape) * dtype.itemsize
        block = self._take(size)
        lease = block[:size]
        weakref.finalize(lease, self._free.append, block)
        # detach() drops the link to the flat tensor; autograd adds in place only to a sole owner.
        return torch.frombuffer(lease, dtype=dtype).view(shape).detach()

    def _take(self, size: int) -> np.ndarray:
        fitting = [index for index, block in enumerate(self._free) if block.size >= size]
        if fitting:
            return self._free.pop(min(fitting, key=lambda index: self._free[index].size))
        self._free.clear()  # All too small; keeping them would let the pool grow without bound.
        return torch.empty(size, dtype=torch.uint8).numpy()


def split_table(table: Tensor) -> tuple[Tensor, Tensor]:
    """The table to gather rows from with ``sparse=True``, and the table as the loss should take it.

    The rows' gradient is sparse, which autograd adds to a dense one in place only if the dense one
    comes later. The second junction sees to that: it is made before the rows, so it runs after.
    """
    if not torch.is_grad_enabled():
        return table, table
    table = _Junction.apply(table)
    return table, _Junction.apply(table)


def junction(table: Tensor) -> Tensor:
    """``table``, able to take sparse gradients: what it passes back is their dense sum."""
    is_one = table.grad_fn is not None and table.grad_fn.name() == "_JunctionBackward"
    return _Junction.apply(table) if torch.is_grad_enabled() and not is_one else table


class _Junction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor) -> Tensor:
        return table.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.to_dense()
