from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module, ReLU, Sequential
from torch_geometric.data import Data

from sessgnn.compute import Encoding, widen
from sessgnn.transforms import CropClicks, MaskClicks, ReorderClicks, SessionData


class ContrastiveLoss(Module):
    r"""A contrast between two augmented encodings of each session, after Xie et al., "Contrastive
    Learning for Sequential Recommendation", ICDE 2022. Among the batch's other augmented sessions,
    each must pick out its twin:

    .. math::
        -\log \frac{\exp(\cos(\mathbf{z}_i, \mathbf{z}_{i'}) / temperature)}
        {\sum_{k \ne i} \exp(\cos(\mathbf{z}_i, \mathbf{z}_k) / temperature)}

    Departures: :math:`\mathbf{z}` is the session vector after a projection head, which is used only
    in training; and cosines stand in for dot products.

    Args:
        dim: Width of the session vectors.
        augmentations: Transforms from sessions to sessions. Each copy of a session takes one of
            them, at random. Default: crop, mask and reorder.
        temperature: Divides the cosines.
    """

    def __init__(
        self,
        dim: int,
        augmentations: Sequence[Callable[[Data], Data]] | None = None,
        temperature: float = 0.2,
    ) -> None:
        super().__init__()
        usual = [CropClicks(), MaskClicks(), ReorderClicks()]
        self.augmentations: list[Any] = list(usual if augmentations is None else augmentations)
        if temperature <= 0 or not self.augmentations:
            raise ValueError("temperature must be above 0, and there must be an augmentation")
        self.temperature = temperature
        self.projection = Sequential(Linear(dim, dim), ReLU(), Linear(dim, dim))

    def forward(self, encoding: Encoding, target: Tensor) -> Tensor:
        size, device = encoding.session.size(0), encoding.session.device
        # Both copies in a random order, so that each augmentation can take one stretch of them.
        order = torch.randperm(2 * size, device=device)
        share = torch.randint(len(self.augmentations), (2 * size,)).bincount().tolist()
        copies = [
            augment(encoding.batch.select_sessions(rows % size))
            for augment, rows in zip(self.augmentations, order.split(share), strict=False)
            if len(rows)
        ]
        vectors = encoding.encode(SessionData.join(copies)).session_vectors()
        projected = F.normalize(widen(self.projection(vectors)))
        logits = widen(projected @ projected.T).fill_diagonal_(-torch.inf) / self.temperature
        return F.cross_entropy(logits, order.argsort()[(order + size) % (2 * size)])
