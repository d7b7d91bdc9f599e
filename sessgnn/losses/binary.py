from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

from sessgnn.compute import BufferPool, Encoding
from sessgnn.losses.catalogue import reduce_catalogue
from sessgnn.losses.softmax import split_logits

_MAX_PROBABILITY = 1 - 1e-6


class BinaryLoss(Module):
    r"""The loss printed in the SGNN-HN paper: binary cross-entropy, summed over the entries of the
    softmax :math:`p`.

    .. math::
        -\log p_{target} - \sum_{i \ne target} \log(1 - p_i)

    It takes two passes over the catalogue and ignores autocast, as bf16 cannot resolve
    :math:`1 - p_i` for a confident wrong answer.
    """

    def __init__(self) -> None:
        super().__init__()
        self._pool = BufferPool()

    def check(self, model: Any) -> None:
        if model.has_interaction:
            raise ValueError("loss=binary cannot score a session vector that depends on the item")

    def bytes_per_item(self, model: Any, rows: int, entry_bytes: int) -> int:
        return 2 * torch.float32.itemsize * rows

    def forward(self, encoding: Encoding, target: Tensor) -> Tensor:
        if encoding.interaction is not None:
            raise ValueError("BinaryLoss cannot score a session vector that depends on the item")
        dtype = torch.promote_types(encoding.items.dtype, torch.float32)
        own, others, raised = split_logits(encoding, target, self._pool, dtype)
        log_total = torch.logaddexp(own, others)
        negatives = reduce_catalogue(encoding, target, _negatives, self._pool, dtype, log_total)
        loss = F.softplus(others - own) + negatives.sum(0)
        if encoding.bonus is not None and raised is not None:
            row = encoding.bonus.row
            probability = (raised - log_total.index_select(0, row)).exp()
            loss = loss.index_add(0, row, -probability.clamp(max=_MAX_PROBABILITY).neg().log1p())
        return loss.mean()


def _negatives(log_probability: Tensor) -> tuple[Tensor, Tensor]:
    probability = log_probability.exp2_().clamp_(max=_MAX_PROBABILITY)
    value = -probability.neg().log1p_().sum(1)
    probability /= 1 - probability
    return value, torch.ones_like(value)
