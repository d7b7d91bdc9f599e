"""Reduces each row of the logit matrix chunk by chunk, with a hand-written backward pass.

Logits are in base 2 here: torch's ``exp2`` is up to four times as fast as its ``exp`` on a CPU.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.autograd.graph import get_gradient_edge

from sessgnn.compute import (
    SKIPPED,
    BufferPool,
    Encoding,
    Similarity,
    Slots,
    catalogue_chunks,
    inner_products,
    normalize,
)

LOG2_E = math.log2(math.e)

Reducer = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Takes a ``[B, C]`` chunk of base-2 logits and returns a ``value`` and a ``factor`` for each row.
It overwrites the chunk with a ``gradient``, such that the derivative of ``value[b]`` by the natural
logit ``[b, i]`` is ``factor[b] * gradient[b, i]``."""


def reduce_catalogue(
    encoding: Encoding,
    target: Tensor,
    reducer: Reducer,
    pool: BufferPool,
    dtype: torch.dtype,
    offset: Tensor | None = None,
) -> Tensor:
    """Returns ``[chunks, B]``: ``reducer`` over each chunk of the logits less ``offset [B]``.

    Each row leaves out its target and the items with a bonus, so that callers can treat those few
    logits in full precision. The products run in ``dtype``.
    """
    items = encoding.items
    skip = torch.stack([torch.arange(target.numel(), device=target.device), target])
    if encoding.bonus is not None:
        skip = torch.cat([skip, torch.stack([encoding.bonus.row, encoding.bonus.item])], dim=1)
    with torch.autocast(items.device.type, enabled=False):
        return _ReduceCatalogue.apply(
            encoding.all_queries(),
            items,
            offset,
            encoding.correction,
            skip,
            None if encoding.intents is None else encoding.intents.slots,
            encoding.item_similarity,
            reducer,
            pool,
            dtype,
        )


class _ReduceCatalogue(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        items: Tensor,
        offset: Tensor | None,
        correction: Tensor | None,
        skip: Tensor,
        slots: Slots | None,
        similarity: Similarity,
        reducer: Reducer,
        pool: BufferPool,
        dtype: torch.dtype,
    ) -> Tensor:
        (rows, dim), device = queries.shape, items.device
        chunks = catalogue_chunks(items.size(0), rows + 2 * dim, device)
        base2_queries = (queries * LOG2_E).to(dtype)
        logit_gradients = pool.empty((items.size(0), rows), dtype, device)
        query_gradients = pool.empty((len(chunks), rows, dim), dtype, device)
        shape = (len(chunks), rows if slots is None else slots.sizes[0])
        values, factors = queries.new_empty(shape), queries.new_empty(shape)
        skipped, penalty = _locate(skip, chunks, dtype)
        ctx.normalized = []

        for index, chunk in enumerate(chunks):
            # Normalising chunk by chunk keeps it in cache, in both directions.
            with torch.enable_grad():
                raw = items[chunk].detach().requires_grad_()
                vectors = normalize(raw, similarity).to(dtype)
                ctx.normalized.append((raw, get_gradient_edge(vectors)))

            block = products = inner_products(
                base2_queries, vectors, out=logit_gradients[chunk].view(rows, -1)
            )
            if slots is not None:
                best = slots.max(products)
                block = best.clone()
            if offset is not None:
                block.sub_(offset.unsqueeze(1), alpha=LOG2_E)
            if correction is not None:
                block.add_((correction[chunk] * LOG2_E).to(dtype))
            # Not scatter_add_, which copies a whole bf16 block to fp32 and back.
            block.view(-1).index_add_(0, skipped[index], penalty[index])
            values[index], factors[index] = reducer(block)
            if slots is not None:
                slots.max_backward_(products, best, block)
            # Half of the backward pass, done now while the block is in cache.
            inner_products(products, vectors.T, out=query_gradients[index])

        ctx.chunks, ctx.pool, ctx.slots = chunks, pool, slots
        ctx.save_for_backward(queries, items, factors, logit_gradients, query_gradients)
        return values

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_values: Tensor) -> tuple[Tensor | None, ...]:
        queries, items, factors, logit_gradients, query_gradients = ctx.saved_tensors
        weights = (grad_values * factors).unsqueeze(-1)
        if ctx.slots is not None:
            weights = weights[:, ctx.slots.session]
        grad_queries = torch.zeros_like(queries)
        grad_items = ctx.pool.empty(items.shape, items.dtype, items.device)
        grad_offset = queries.new_zeros(queries.size(0)) if ctx.needs_input_grad[2] else None

        for index, chunk in enumerate(ctx.chunks):
            gradient, weight = logit_gradients[chunk].view(queries.size(0), -1), weights[index]
            raw, edge = ctx.normalized[index]
            grad_queries.addcmul_(weight, query_gradients[index])
            grad_vectors = inner_products(gradient.T, (weight * queries).to(gradient.dtype).T)
            (grad_items[chunk],) = torch.autograd.grad(edge, raw, grad_vectors, retain_graph=True)
            if grad_offset is not None:
                grad_offset -= weight.squeeze(1) * gradient.sum(1)

        if grad_offset is not None and ctx.slots is not None:
            grad_offset = torch.zeros_like(factors[0]).index_add_(0, ctx.slots.session, grad_offset)
        return grad_queries, grad_items, grad_offset, *[None] * 7


def _locate(skip: Tensor, chunks: list[slice], dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """For each chunk and (row, item) pair, an entry of the flattened block, and what to add to
    it: nothing unless the item is in that chunk. Fixed shapes avoid a host sync."""
    row, item = skip
    start = torch.arange(len(chunks), device=skip.device).unsqueeze(1) * chunks[0].stop
    width = (chunks[-1].stop - start).clamp(max=chunks[0].stop)
    column = (item - start).clamp(min=0).minimum(width - 1)
    return row * width + column, (start + column == item).to(dtype) * SKIPPED
