from dataclasses import replace

import torch
from torch_geometric.data import Data

from sessgnn.compute import Bonus, Encoding, candidate_index
from sessgnn.info import DatasetInfo
from sessgnn.models.base import Length, SessionModel, Width
from sessgnn.nn import RepeatHead
from sessgnn.transforms import History


class WithRepeatHead(SessionModel):
    """Any encoder, with a :class:`RepeatHead` over each session's latest ``max_length`` clicks,
    however few of them the encoder reads.
    """

    def __init__(
        self,
        encoder: SessionModel,
        hidden: Width = 64,
        vectors: bool = True,
        max_length: Length = 500,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.max_length = max_length
        self.head = RepeatHead(encoder.dim, hidden, vectors)
        for name in ("transform", "dim", "view_names", "has_interaction", "takes_samples"):
            setattr(self, name, getattr(encoder, name))

    def observe(self, sessions: Data) -> None:
        self.encoder.observe(sessions)

    def observe_more(self, sessions: Data, info: DatasetInfo) -> None:
        self.encoder.observe_more(sessions, info)

    def forward(self, graph: Data) -> Encoding:
        encoding = self.encoder(graph)
        again = encoding.encoder
        assert again is not None
        return replace(
            self._with_bonus(encoding, graph),
            encoder=lambda other: self._with_bonus(again(other), other),
        )

    def _with_bonus(self, encoding: Encoding, graph: Data) -> Encoding:
        history = History.of(graph, self.max_length)
        item = candidate_index(graph, history.item)
        # The number of pairs changes with every batch, and bf16 would compile a kernel for each.
        with torch.autocast(item.device.type, enabled=False):
            value = self.head(history, encoding.session_vectors(), encoding.item_vectors(item))
        return replace(encoding, bonus=Bonus(history.row, item, value))
