import torch
from torch import Tensor

_LEVELS = 1 << 16


def dropout(x: Tensor, rate: float) -> Tensor:
    """``F.dropout`` in training mode, with ``rate`` rounded down to a multiple of 1/65536.

    On a CPU the time goes into drawing random numbers, so each draw here serves four entries.
    """
    dropped = int(rate * _LEVELS)
    if dropped == 0:
        return x
    draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64, device=x.device)
    levels = draws.random_(-(2**63), None).view(torch.int16)[: x.numel()].view_as(x)
    keep = levels.float().ge_(dropped - _LEVELS // 2)
    return x * keep.mul_(_LEVELS / (_LEVELS - dropped))
