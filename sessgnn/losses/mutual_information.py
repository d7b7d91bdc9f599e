import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

from sessgnn.compute import Views


class MutualInformationLoss(Module):
    r"""DHCN's self-supervised loss: a session's two views should agree, and not with a copy
    :math:`\tilde\theta` of the item view that has its rows and columns shuffled.

    .. math::
        -\log \sigma(\theta_I \cdot \theta_S) - \log(1 - \sigma(\tilde\theta_I \cdot \theta_S))
    """

    def forward(self, views: Views, target: Tensor) -> dict[str, Tensor]:
        item_view, session_view = views.item.session, views.session.session
        shuffled = item_view
        for dim in (0, 1):
            order = torch.randperm(item_view.size(dim), device=item_view.device)
            shuffled = shuffled.index_select(dim, order)
        agreement, chance = ((view * session_view).sum(1) for view in (item_view, shuffled))
        return {"loss": (F.softplus(-agreement) + F.softplus(chance)).mean()}
