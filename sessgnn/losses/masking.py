import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

from sessgnn.compute import Views


class MaskingLoss(Module):
    """Item masking, COTREC's stand-in for co-training in its ablations: among the batch's
    sessions with some clicks hidden, each session should pick out its own, by cosine.

    Args:
        rate: The chance that a click is hidden. A session's last click never is.
        temperature: Divides the cosines.
    """

    def __init__(self, rate: float = 0.3, temperature: float = 0.2) -> None:
        super().__init__()
        if not 0 <= rate <= 1 or temperature <= 0:
            raise ValueError("rate must be between 0 and 1, and temperature above 0")
        self.rate = rate
        self.temperature = temperature

    def forward(self, views: Views, target: Tensor) -> dict[str, Tensor]:
        logits = F.normalize(views.item.session) @ F.normalize(views.masked(self.rate)).T
        own = torch.arange(logits.size(0), device=logits.device)
        return {"loss": F.cross_entropy(logits / self.temperature, own)}
