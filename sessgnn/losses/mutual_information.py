import torch
import torch.nn.functional as F
from torch import Tensor

from sessgnn.compute import Encoding
from sessgnn.losses.two_view import TwoViewLoss


class MutualInformationLoss(TwoViewLoss):
    r"""DHCN's self-supervised loss: a session's two views should agree, and not with a copy
    :math:`\tilde\theta` of the item view that has its rows and columns shuffled.

    .. math::
        -\log \sigma(\theta_I \cdot \theta_S) - \log(1 - \sigma(\tilde\theta_I \cdot \theta_S))

    Vectors are normalised as for scoring. The readout's sum grows with the session, which a cosine
    score ignores; left as it is, it would drown the recommendation loss on long sessions.
    """

    def forward(self, encoding: Encoding, target: Tensor) -> Tensor:
        item_view = shuffled = encoding.session_vectors()
        session_view = encoding.view("session").session_vectors()
        for dim in (0, 1):
            order = torch.randperm(item_view.size(dim), device=item_view.device)
            shuffled = shuffled.index_select(dim, order)
        positive, negative = ((view * session_view).sum(1) for view in (item_view, shuffled))
        return (F.softplus(-positive) + F.softplus(negative)).mean()
