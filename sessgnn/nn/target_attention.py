from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import Linear, Module
from torch_geometric.utils import scatter, softmax


class TargetAttention(Module):
    r"""The target attention of `"TAGNN: Target Attentive Graph Neural Networks for Session-based
    Recommendation" <https://arxiv.org/abs/2005.02844>`_. Each candidate :math:`\mathbf{v}` reads
    the session's clicks in its own way, and is scored against what it read.

    .. math::
        \mathrm{logit} = \sum_t \mathrm{softmax}_t(\mathbf{v} \cdot \mathbf{W} \mathbf{u}_t) \,
        (\mathbf{v} \cdot \mathbf{u}_t)

    No vector is made for a pair of session and candidate. Memory goes with clicks times
    candidates, so :meth:`prepare` lets the catalogue go through in chunks.

    Args:
        channels: Size of each input vector.

    Shapes:
        - **input:** ``clicks [K, channels]``, session after session; ``click_count [B]``;
          ``items [C, channels]``
        - **output:** ``[B, C]``
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.lin = Linear(channels, channels, bias=False)

    def reset_parameters(self) -> None:
        self.lin.reset_parameters()

    def forward(self, clicks: Tensor, click_count: Tensor, items: Tensor) -> Tensor:
        if not torch.compiler.is_compiling():
            return self.prepare(clicks, click_count)(items)
        # No compiler can trace a loop over the lengths that occur.
        size = click_count.size(0)
        session = torch.repeat_interleave(click_count, output_size=clicks.size(0))
        weight = softmax(self.lin(clicks) @ items.T, session, num_nodes=size)
        return scatter(weight * (clicks @ items.T), session, dim_size=size)

    def prepare(self, clicks: Tensor, click_count: Tensor) -> Callable[[Tensor], Tensor]:
        """``forward``, as a function of the items alone."""
        # Sessions of one length form a dense block, whose softmax needs no padding.
        by_length = click_count.repeat_interleave(click_count).argsort(stable=True)
        back = click_count.argsort(stable=True).argsort()
        lengths, sessions = (part.tolist() for part in click_count.unique(return_counts=True))
        sizes = [length * count for length, count in zip(lengths, sessions, strict=True)]
        values = clicks.index_select(0, by_length)
        keys = self.lin(values)

        def logits(items: Tensor) -> Tensor:
            attention_logits, scores = ((rows @ items.T).split(sizes) for rows in (keys, values))
            blocks = [
                _attend(*block) for block in zip(attention_logits, scores, lengths, strict=True)
            ]
            return torch.cat(blocks).index_select(0, back)

        return logits

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels})"


def _attend(attention_logits: Tensor, scores: Tensor, length: int) -> Tensor:
    if length == 1:
        return scores
    shape = (-1, length, scores.size(1))
    return (attention_logits.view(shape).softmax(1) * scores.view(shape)).sum(1)
