"""The softmax for encodings with an ``interaction``, whose logits are no single product."""

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from sessgnn.compute import SKIPPED, Encoding, catalogue_chunks

# An interaction makes a row for each click, not for each session.
_CLICKS_PER_SESSION = 4


def split_interacting_logits(encoding: Encoding, target: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's logit of its target, and the log of the sum of exp(logit) over the other items.

    Each chunk is computed again in the backward pass, so that only one is ever held.
    """
    encoding = encoding.with_gate_in_bonus()
    items, queries = encoding.items, encoding.queries()
    chunks = catalogue_chunks(items.size(0), _CLICKS_PER_SESSION * target.numel(), items.device)
    parts = [
        checkpoint(_split_chunk, encoding, queries, vectors, chunk, target, use_reentrant=False)
        for chunk, vectors in zip(chunks, items.split(chunks[0].stop), strict=True)
    ]
    own, others = (torch.stack(values) for values in zip(*parts, strict=True))
    return own.sum(0), others.logsumexp(0)


def _split_chunk(
    encoding: Encoding, queries: Tensor, vectors: Tensor, chunk: slice, target: Tensor
) -> tuple[Tensor, Tensor]:
    logits = encoding.logits_from(queries, vectors, chunk)
    inside = ((target >= chunk.start) & (target < chunk.stop)).unsqueeze(1)
    column = (target - chunk.start).clamp(0, logits.size(1) - 1).unsqueeze(1)
    own = logits.gather(1, column) * inside
    others = logits.scatter_add(1, column, inside.to(logits.dtype) * SKIPPED)
    return own.squeeze(1), others.logsumexp(1)
