"""The config group ``pretrain``: what sets a network's weights before its first step."""

from typing import Any

import torch
import torch.nn.functional as F
from torch_geometric.data import Data

from sessgnn.data.topics import SharedSessions
from sessgnn.errors import SessgnnError
from sessgnn.info import DatasetInfo
from sessgnn.models import SessionModel
from sessgnn.models.base import Depth
from sessgnn.parts import Part


class CooccurrenceStart:
    """Starts items that share sessions near each other, so that fewer epochs will do.

    Each hop replaces an item's random vector by the sum of its sessions' mean vectors, centred and
    at unit length. The item starts at the hops' mean direction.
    """

    def __init__(self, info: DatasetInfo, hops: Depth = 2) -> None:
        self.num_items = info.num_items
        self.hops = hops

    @torch.no_grad()
    def __call__(self, network: SessionModel, sessions: Data) -> None:
        shape = (self.num_items, network.dim)
        tables = [p for p in network.parameters() if p.requires_grad and p.shape == shape]
        if not tables:
            raise SessgnnError("The model trains no table of item vectors, so set pretrain=none.")
        shared = SharedSessions(sessions)
        clicked = shared.clicked
        for table in tables:
            x, total = F.normalize(table[clicked]), torch.zeros(len(clicked), network.dim)
            for _ in range(self.hops):
                total += (x := shared.spread(x))
            # A little of its own, for items whose sessions are all the same.
            table[clicked] = F.normalize(total + 0.1 * F.normalize(table[clicked]))


def pretraining_part(node: Any) -> Part:
    return Part.of(node, "pretrain", {"cooccurrence": CooccurrenceStart})
