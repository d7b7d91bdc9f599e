from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from sessgnn.compute import BufferPool, Encoding, inner_products, product_dtype
from sessgnn.losses.catalogue import LOG2_E
from sessgnn.losses.two_view import TwoViewLoss


class DivergenceLoss(TwoViewLoss):
    r"""COTREC's divergence constraint: each view should hold its prediction against the
    perturbation :math:`\Delta` that most harms the other. With :math:`P_v(\mathbf{X})` the softmax
    of view :math:`v` over the whole catalogue, and :math:`\mathbf{X}` the item view's vectors as
    scored, it is the batch mean of

    .. math::
        \mathrm{KL}(P_I(\mathbf{X}) \,\|\, P_S(\mathbf{X} + \Delta_I)) +
        \mathrm{KL}(P_S(\mathbf{X}) \,\|\, P_I(\mathbf{X} + \Delta_S))

    :math:`\Delta` is a constant; both sides of each KL learn.

    Args:
        epsilon: The length of each item's perturbation.
    """

    def __init__(self, epsilon: float = 0.2) -> None:
        super().__init__()
        if epsilon < 0:
            raise ValueError(f"epsilon must not be negative, but is {epsilon}")
        self.epsilon = epsilon
        self._pool = BufferPool()

    def bytes_per_item(self, model: Any, rows: int, entry_bytes: int) -> int:
        return 6 * entry_bytes * rows

    def forward(self, encoding: Encoding, target: Tensor) -> Tensor:
        items = encoding.item_vectors()
        queries = torch.stack([encoding.queries(), encoding.view("session").queries()])
        dtype = product_dtype(items)
        with torch.autocast(items.device.type, enabled=False):
            return _TwoWayKL.apply(queries, items, target, self.epsilon, self._pool, dtype)


def perturbation(probabilities: Tensor, queries: Tensor, target: Tensor, epsilon: float) -> Tensor:
    """``[N, d]`` The FGSM step on the item vectors, in closed form: the cross-entropy's gradient,
    ``(probabilities - onehot).T @ queries``, with each row brought to length ``epsilon``."""
    gradient = inner_products(probabilities.T, queries.T).index_add_(0, target, queries, alpha=-1)
    # Unlikely items have tiny gradients, whose squares would vanish: scale before taking norms.
    gradient *= 2.0**30
    length = gradient.norm(dim=1, keepdim=True).clamp_(min=1e-18)
    return gradient.mul_(epsilon / length)


class _TwoWayKL(torch.autograd.Function):
    """Both directions stacked, ``[2, B, N]``, so that they share products where they can."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        items: Tensor,
        target: Tensor,
        epsilon: float,
        pool: BufferPool,
        dtype: torch.dtype,
    ) -> Tensor:
        low_queries, vectors = queries.to(dtype), items.to(dtype)
        shape = (2 * target.size(0), items.size(0))
        gap, clean, attacked = (
            pool.empty(shape, dtype, items.device).view(2, -1, items.size(0)) for _ in range(3)
        )
        inner_products(low_queries.flatten(0, 1), vectors, out=gap.flatten(0, 1))
        torch.softmax(gap, 2, out=clean)
        torch.log_softmax(gap, 2, out=gap)

        perturbed = []
        for view, other in ((0, 1), (1, 0)):
            delta = perturbation(clean[view], low_queries[view], target, epsilon)
            perturbed.append(delta.add_(vectors))
            log_attacked = inner_products(low_queries[other], perturbed[view], out=attacked[view])
            gap[view] -= torch.log_softmax(log_attacked, 1, out=log_attacked)
        attacked.mul_(LOG2_E).exp2_()
        divergence = gap.mul_(clean).sum(2, keepdim=True)

        # From here on, the gradient of each KL by its clean and its attacked logits.
        by_clean = gap.addcmul_(clean, divergence, value=-1)
        by_attacked = attacked.sub_(clean)
        grad_queries = inner_products(by_clean.flatten(0, 1), vectors.T).view_as(queries)
        grad_queries = grad_queries.to(queries.dtype)
        for view, other in ((0, 1), (1, 0)):
            grad_queries[other] += inner_products(by_attacked[view], perturbed[view].T)
            by_clean[other] += by_attacked[view]  # Same queries, so one product serves both.
        grad_items = inner_products(by_clean.flatten(0, 1).T, low_queries.flatten(0, 1).T)

        ctx.save_for_backward(grad_queries, grad_items)
        return divergence.to(queries.dtype).sum() / target.size(0)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_queries, grad_items = ctx.saved_tensors
        factor = grad / grad_queries.size(1)
        return grad_queries * factor, grad_items * factor, None, None, None, None
