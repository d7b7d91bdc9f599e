"""Random changes to sessions, after Xie et al., "Contrastive Learning for Sequential
Recommendation", ICDE 2022. Each takes sessions or their graphs, and gives sessions with no graph.
Click columns follow their clicks, and no session is left empty."""

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import cumsum

from sessgnn.transforms.indexing import ranges
from sessgnn.transforms.session_data import SessionData


class _Augmentation(BaseTransform):
    def __init__(self, rate: float) -> None:
        if not 0 <= rate <= 1:
            raise ValueError(f"rate must be between 0 and 1, not {rate}")
        self.rate = rate

    def _window(self, length: Tensor) -> tuple[Tensor, Tensor]:
        """A random run of the share ``rate`` of each session's clicks: their index and number."""
        size = (length.double() * self.rate + 1e-9).long().clamp(min=1)
        offset = (torch.rand(length.shape, device=length.device) * (length - size + 1)).long()
        return ranges(cumsum(length)[:-1] + offset, size), size

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self.rate})"


class CropClicks(_Augmentation):
    """Keeps one random run of consecutive clicks from each session.

    Args:
        rate: The share of the clicks to keep, rounded down.
    """

    def __init__(self, rate: float = 0.6) -> None:
        super().__init__(rate)

    def forward(self, data: Data) -> SessionData:
        sessions = SessionData.of(data)
        return sessions.select_clicks(*self._window(sessions.length))


class MaskClicks(_Augmentation):
    """Removes random clicks, but never a session's last. The paper puts a mask token in their
    place, for which not every model has a row.

    Args:
        rate: The probability that a click is removed.
    """

    def __init__(self, rate: float = 0.3) -> None:
        super().__init__(rate)

    def forward(self, data: Data) -> SessionData:
        sessions = SessionData.of(data)
        bounds = cumsum(sessions.length)
        kept = torch.rand(sessions.clicks.shape, device=bounds.device) >= self.rate
        kept[bounds[1:] - 1] = True
        return sessions.select_clicks(kept.nonzero().squeeze(1), cumsum(kept.long())[bounds].diff())


class ReorderClicks(_Augmentation):
    """Shuffles one random run of consecutive clicks in each session.

    Args:
        rate: The share of the clicks in that run, rounded down.
    """

    def __init__(self, rate: float = 0.6) -> None:
        super().__init__(rate)

    def forward(self, data: Data) -> SessionData:
        sessions = SessionData.of(data)
        window, size = self._window(sessions.length)
        noise = torch.rand(window.shape, dtype=torch.double, device=window.device)
        index = torch.arange(sessions.clicks.numel(), device=window.device)
        index[window] = window[(torch.repeat_interleave(size) + noise).argsort()]
        return sessions.select_clicks(index, sessions.length)
