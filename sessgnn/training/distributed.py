"""Lightning's DDP, for tables whose gradients are sparse."""

from collections.abc import Iterable
from inspect import signature
from typing import Any

import torch
import torch.distributed as dist
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

_NONE, _SPARSE, _DENSE = range(3)


class SparseTableDDP(DDPStrategy):
    """Leaves the module's ``item_tables`` to :func:`average_gradient`, as DDP takes no sparse
    gradient from a plain parameter."""

    def __init__(self, **options: Any) -> None:
        # Buffers are sent once an epoch, not once a step.
        if "forward_sync_buffers" in signature(DistributedDataParallel).parameters:
            options |= {"forward_sync_buffers": False, "init_sync": False}
        else:
            options["broadcast_buffers"] = False
        super().__init__(**options)

    def configure_ddp(self) -> None:
        module: Any = self.lightning_module
        broadcast([*module.parameters(), *module.buffers()])
        tables = module.item_tables()
        for table in tables:  # DDP takes charge of what needs a gradient when it is set up.
            table.requires_grad_(False)
        if any(parameter.requires_grad for parameter in module.parameters()):
            super().configure_ddp()
        for table in tables:
            table.requires_grad_(True)


def broadcast(tensors: Iterable[Tensor]) -> None:
    """From rank 0. Sparse ones stay as they are, where DDP would fail on them."""
    for tensor in tensors:
        if tensor.layout == torch.strided and tensor.is_contiguous():
            dist.broadcast(tensor.detach(), 0)


def average_gradient(table: Tensor) -> None:
    """Over all processes. A sparse one travels as rows, since NCCL reduces no sparse tensor."""
    gradient, size = table.grad, dist.get_world_size()
    own = _NONE if gradient is None else _SPARSE if gradient.is_sparse else _DENSE
    rows, values = table.new_zeros(0, dtype=torch.long), table.detach()[:0]
    if gradient is not None and gradient.is_sparse:
        gradient = gradient.coalesce()
        rows, values = gradient.indices()[0], gradient.values() / size
    agreed = rows.new_tensor([own, rows.numel()])
    dist.all_reduce(agreed, dist.ReduceOp.MAX)
    kind, longest = agreed.tolist()

    if kind == _DENSE:
        table.grad = torch.zeros_like(table) if gradient is None else gradient.to_dense()
        dist.all_reduce(table.grad.div_(size))
    elif kind == _SPARSE:
        missing = longest - rows.numel()
        rows = _gathered(torch.cat([rows, rows.new_full((missing,), -1)]))
        values = _gathered(torch.cat([values, values.new_zeros(missing, *values.shape[1:])]))
        table.grad = torch.sparse_coo_tensor(
            rows[rows >= 0].unsqueeze(0), values[rows >= 0], table.shape, check_invariants=False
        )


def _gathered(part: Tensor) -> Tensor:
    parts = [torch.empty_like(part) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, part)
    return torch.cat(parts)
