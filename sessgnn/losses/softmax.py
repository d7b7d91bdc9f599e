from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

from sessgnn.compute import SKIPPED, BufferPool, Encoding, product_dtype, widen
from sessgnn.losses.catalogue import LOG2_E, reduce_catalogue
from sessgnn.losses.interacting import split_interacting_logits

# Up to here, exp of a scaled cosine and of its negative are both far inside the range of fp32.
_MAX_UNSHIFTED_SCALE = 30.0


class SoftmaxLoss(Module):
    """Softmax cross-entropy over the whole catalogue, equal to ``F.cross_entropy`` on the logits.

    Normalisation, scoring and softmax are fused, and run in chunks that stay in cache. Under bf16
    autocast the catalogue products run in bf16; the target's own logit keeps full precision.
    """

    def __init__(self) -> None:
        super().__init__()
        self._pool = BufferPool()

    def bytes_per_item(self, model: Any, rows: int, entry_bytes: int) -> int:
        return 0 if model.has_interaction else entry_bytes * rows

    def forward(self, encoding: Encoding, target: Tensor) -> Tensor:
        if encoding.interaction is not None:
            own, others = split_interacting_logits(encoding, target)
        else:
            dtype = product_dtype(encoding.items)
            own, others, _ = split_logits(encoding, target, self._pool, dtype)
        return F.softplus(others - own).mean()


def split_logits(
    encoding: Encoding, target: Tensor, pool: BufferPool, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Each row's logit of its target; the log of the sum of exp(logit) over the other items; and
    the logits of the pairs in ``encoding.bonus``, with the targets among them skipped."""
    scale = torch.inf if isinstance(encoding.scale, Tensor) else abs(encoding.scale)
    bounded = encoding.similarity != "dot" and scale <= _MAX_UNSHIFTED_SCALE
    reducer = partial(_logsumexp, shift=not bounded)
    others = reduce_catalogue(encoding, target, reducer, pool, dtype).logsumexp(0)
    # Made second so that autograd meets its sparse gradient first, and adds it in place.
    queries = encoding.all_queries()
    own = _pair_logits(encoding, queries, None, target)
    if encoding.bonus is None:
        return own, others, None

    row, item, value = encoding.bonus
    is_target = item == target[row]
    raised = _pair_logits(encoding, queries, row, item) + value
    if encoding.gate is not None:
        has_bonus = torch.zeros_like(target).index_add(0, row, is_target.long()).bool()
        shift = encoding.gate_shift(raised, others.logaddexp(own.masked_fill(has_bonus, SKIPPED)))
        raised, value = raised + shift, value + shift
    raised = raised.masked_fill(is_target, SKIPPED)
    peak = others.detach().scatter_reduce(0, row, raised.detach(), "amax")
    total = (others - peak).exp().index_add(0, row, (raised - peak[row]).exp())
    return own.index_add(0, row, value * is_target), total.log() + peak, raised


def _pair_logits(encoding: Encoding, queries: Tensor, row: Tensor | None, item: Tensor) -> Tensor:
    """Without ``row``, there is an item for each session."""
    vectors = encoding.item_vectors(item)
    if encoding.intents is not None:
        row = torch.arange(len(item), device=item.device) if row is None else row
        return encoding.intents.slots.max_of_pairs(queries, row, vectors)
    return ((queries if row is None else queries.index_select(0, row)) * vectors).sum(-1)


def _logsumexp(logits: Tensor, shift: bool) -> tuple[Tensor, Tensor]:
    if shift:
        peak = logits.amax(1)
        logits -= peak.unsqueeze(1)
    total = widen(logits.exp2_().sum(1))
    value = total.log().clamp_(min=SKIPPED)  # For a chunk in which every item is skipped.
    if shift:
        value.add_(peak, alpha=1 / LOG2_E)
    return value, total.clamp_(min=torch.finfo(torch.float32).tiny).reciprocal_()
