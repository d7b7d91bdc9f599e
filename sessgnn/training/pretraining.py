"""The config group ``pretrain``: what sets a network's weights before its first step."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array, diags_array
from torch_geometric.data import Data

from sessgnn.errors import SessgnnError
from sessgnn.info import DatasetInfo
from sessgnn.models import SessionModel
from sessgnn.models.base import Depth
from sessgnn.parts import Part
from sessgnn.transforms import History

_MAX_CLICKS = 50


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
        history = History.of(sessions, _MAX_CLICKS)
        entries = (
            np.ones(len(history.row), np.float32),
            (history.row.numpy(), history.item.numpy()),
        )
        members = csr_array(entries, (len(history.length), self.num_items))
        means, clicked = diags_array(1 / members.sum(1)) @ members, history.item.unique()
        for table in tables:
            x, total = F.normalize(table), torch.zeros(len(clicked), network.dim)
            for _ in range(self.hops):
                spread = F.normalize(torch.from_numpy(members.T @ (means @ x.numpy()))[clicked])
                x[clicked] = spread = F.normalize(spread - spread.mean(0))
                total += spread
            # A little of its own, for items whose sessions are all the same.
            table[clicked] = F.normalize(total + 0.1 * F.normalize(table[clicked]))


def pretraining_part(node: Any) -> Part:
    return Part.of(node, "pretrain", {"cooccurrence": CooccurrenceStart})
