import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

from sessgnn.compute import Encoding
from sessgnn.transforms import MaskClicks


class MaskingLoss(Module):
    """Item masking, COTREC's stand-in for co-training in its ablations: among the batch's
    sessions with some clicks hidden, each session should pick out its own, by cosine.

    Args:
        rate: The probability that a click is hidden. A session's last click never is.
        temperature: Divides the cosines.
    """

    def __init__(self, rate: float = 0.3, temperature: float = 0.2) -> None:
        super().__init__()
        if temperature <= 0:
            raise ValueError("temperature must be above 0")
        self.mask = MaskClicks(rate)
        self.temperature = temperature

    def forward(self, encoding: Encoding, target: Tensor) -> Tensor:
        masked = encoding.encode(self.mask(encoding.batch))
        logits = F.normalize(encoding.session) @ F.normalize(masked.session).T
        own = torch.arange(logits.size(0), device=logits.device)
        return F.cross_entropy(logits / self.temperature, own)
