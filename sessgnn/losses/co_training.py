import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sessgnn.compute import Encoding, inner_products, product_dtype, top_columns
from sessgnn.losses.two_view import TwoViewLoss
from sessgnn.transforms.indexing import last_of

# After one click θ can be exactly -x_last, and their sum must not get an unbounded gradient.
_MIN_LENGTH = 0.05


class CoTrainingLoss(TwoViewLoss):
    r"""COTREC's contrast. Each view names a session's likeliest next items and some hard negatives,
    and the other view learns to tell them apart.

    .. math::
        \psi(i) &= \exp(\cos(\mathbf{x}_{last} + \theta, \mathbf{x}_i + \theta) / temperature)

        \ell &= -\log \frac{\sum_{pos} \psi}{\sum_{pos} \psi + \sum_{neg} \psi}

    The loss is the sum of the two views' batch means. Vectors are normalised as for scoring. It
    also reports ``label_overlap``, the share of positives that both views name: at 1 they have
    nothing left to teach each other.

    Args:
        num_labels: Positives for each session, and as many negatives. At most half the catalogue.
        hard_share: Negatives are drawn from this top share of the catalogue, or from the top
            ``2 * num_labels`` items if that is more.
        temperature: As above.
        item_view_length: Stretches the item view's :math:`\theta`. The authors' code has 10, which
            leaves the cosine almost constant.
    """

    def __init__(
        self,
        num_labels: int = 10,
        hard_share: float = 0.1,
        temperature: float = 0.2,
        item_view_length: float = 1.0,
    ) -> None:
        super().__init__()
        if num_labels < 1 or temperature <= 0 or not 0 < hard_share <= 1:
            raise ValueError("num_labels and temperature must be above 0, and hard_share in (0, 1]")
        self.num_labels = num_labels
        self.hard_share = hard_share
        self.temperature = temperature
        self.item_view_length = item_view_length

    def forward(self, encoding: Encoding, target: Tensor) -> dict[str, Tensor]:
        session_view, batch = encoding.view("session"), encoding.batch
        last = encoding.index_of(last_of(batch.clicks, batch.length))
        from_item, from_session = self.pseudo_labels(encoding), self.pseudo_labels(session_view)
        loss = self._contrast(encoding, self.item_view_length, last, from_session)
        loss = loss + self._contrast(session_view, 1.0, last, from_item)
        agreed = (from_item[:, 0].unsqueeze(1) == from_session[:, 0].unsqueeze(2)).any(2)
        return {"loss": loss, "label_overlap": agreed.float().mean()}

    @torch.no_grad()
    def pseudo_labels(self, view: Encoding) -> Tensor:
        """``[B, 2, K]`` Each session's positives, then its negatives, by this view's scores."""
        num_items, dtype = view.items.size(0), product_dtype(view.items)
        count = max(min(self.num_labels, num_items // 2), 1)
        pool_size = min(max(math.ceil(self.hard_share * num_items), 2 * count), num_items)
        scores = inner_products(view.queries().to(dtype), view.item_vectors().to(dtype))
        pool = top_columns(scores, pool_size)
        best = scores.gather(1, pool).topk(count).indices

        # Any 2K entries in the pool hold at least K that are not positives.
        drawn = torch.randperm(pool_size, device=pool.device)[: 2 * count]
        is_positive = (drawn.view(1, -1, 1) == best.unsqueeze(1)).any(2)
        hard = drawn[is_positive.argsort(dim=1, stable=True)[:, :count]]
        return torch.stack([pool.gather(1, best), pool.gather(1, hard)], dim=1)

    def _contrast(self, view: Encoding, length: float, last: Tensor, labels: Tensor) -> Tensor:
        items = view.item_vectors(torch.cat([last.unsqueeze(1), labels.flatten(1)], dim=1))
        shifted = F.normalize(
            items + length * view.session_vectors().unsqueeze(1), dim=-1, eps=_MIN_LENGTH
        )
        logits = (shifted[:, :1] * shifted[:, 1:]).sum(-1) / self.temperature
        positive, negative = logits.view(labels.shape).logsumexp(2).unbind(1)
        return F.softplus(negative - positive).mean()
