from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from sessgnn.compute.products import widen
from sessgnn.compute.similarity import Similarity, normalize


class Bonus(NamedTuple):
    """Additions to a few logits: ``value[m]`` to ``[row[m], item[m]]``. No pair comes twice."""

    row: Tensor
    item: Tensor
    value: Tensor


@dataclass(frozen=True)
class Encoding:
    """What a model makes of a batch: ``logits[b, i] = scale * similarity(session[b], items[i])``.

    The logits stay implicit, so that losses and ranking can work through them in chunks.

    Attributes:
        session: ``[B, d]``
        items: ``[N, d]``
        similarity: How the two are compared.
        scale: The factor from similarity to logit.
        items_normalized: The model has already normalised ``items``, once for all its losses.
        views: Builds the :class:`Views` of the batch's first so many sessions, if the model has
            them. Until it is called they cost nothing.
        bonus: Added to a few logits of each row. It may be of any size.
        interaction: For a session vector that depends on the candidate. Maps ``[C, d]`` normalised
            items to ``[B, C]`` additions to their logits.
        correction: ``[N]`` Added to each item's logit, where ``items`` are a sample.
    """

    session: Tensor
    items: Tensor
    similarity: Similarity = "dot"
    scale: float = 1.0
    items_normalized: bool = False
    views: Callable[[int], "Views"] | None = None
    bonus: Bonus | None = None
    interaction: Callable[[Tensor], Tensor] | None = None
    correction: Tensor | None = None

    @property
    def item_similarity(self) -> Similarity:
        """The normalisation that ``items`` still need."""
        return "dot" if self.items_normalized else self.similarity

    def session_vectors(self) -> Tensor:
        """``[B, d]`` The sessions, normalised."""
        return normalize(widen(self.session), self.similarity)

    def queries(self) -> Tensor:
        """``[B, d]`` vectors whose dot product with a normalised item is the logit."""
        return self.scale * self.session_vectors()

    def item_vectors(self, index: Tensor | None = None) -> Tensor:
        """The normalised items, or those at ``index``. Their gradient is then sparse: see
        :func:`junction`."""
        items = self.items if index is None else widen(F.embedding(index, self.items, sparse=True))
        return normalize(items, self.item_similarity)


@dataclass(frozen=True)
class Views:
    """Two encodings of the same sessions, for the auxiliary losses.

    Attributes:
        item: The item view, which recommends.
        session: The session view, with the raw embeddings as its items.
        last: ``[B]`` Each session's last item.
        masked: Gives the item view's ``[B, d]`` session vectors with that share of clicks hidden.
    """

    item: Encoding
    session: Encoding
    last: Tensor
    masked: Callable[[float], Tensor]


def add_bonus_(block: Tensor, bonus: Bonus, which: slice | Tensor) -> Tensor:
    """Adds to ``block``, the ``[B, C]`` logits of a slice of the catalogue or an index into it."""
    if isinstance(which, slice):
        column = bonus.item - (which.start or 0)
        inside = (column >= 0) & (column < block.size(1))
        entry = (bonus.row, column.clamp(0, block.size(1) - 1))
        return block.index_put_(entry, (bonus.value * inside).to(block.dtype), accumulate=True)
    pair, column = (bonus.item.unsqueeze(1) == which.to(bonus.item.device)).nonzero(as_tuple=True)
    entry = (bonus.row[pair], column)
    return block.index_put_(entry, bonus.value[pair].to(block.dtype), accumulate=True)
