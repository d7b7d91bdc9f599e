"""Under CPU autocast, appends filler sessions that round up a batch's nodes and clicks.

oneDNN compiles and keeps a bf16 kernel for every new shape, and no two batches have the same:
that costs as much as the encoder itself, and hundreds of megabytes. The filler touches no other
session, and the model drops its rows.
"""

from copy import copy
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.compute import compiles_each_shape, usual_size

Filler = Literal["one", "many"]
"""One long session, or many short ones where cost grows faster than a session's length."""

_SESSIONS_PER_FILLER = 32


def round_up(graph: Data, filler: Filler | None) -> Data:
    """For the output of ``ToClickSequence`` or of a transform built on it."""
    if not (filler and compiles_each_shape(graph.x)):
        return graph
    size, nodes = graph.click_count.size(0), graph.x.size(0)
    fillers = 1 + size // _SESSIONS_PER_FILLER if filler == "many" else 1
    node_count = click_count = _filler_sizes(nodes, fillers)
    padded = copy(graph)
    padded.x = F.pad(graph.x, (0, int(node_count.sum())))
    if "click_index" in graph:
        click_count = _filler_sizes(graph.click_index.size(0), fillers)
        first_node = nodes + node_count.cumsum(0) - node_count
        filler_clicks = first_node.repeat_interleave(click_count)
        padded.click_index = torch.cat([graph.click_index, filler_clicks])
    for key in ("batch", "star_index"):
        if key in graph:
            padded[key] = torch.cat([graph[key], size + torch.repeat_interleave(node_count)])
    if "chain_length" in graph:
        padded.chain_length = torch.cat([graph.chain_length, node_count])
    if "ptr" in graph:
        padded.ptr = torch.cat([graph.ptr, nodes + node_count.cumsum(0)])
    padded.click_count = torch.cat([graph.click_count, click_count])
    return padded


def _filler_sizes(size: int, fillers: int) -> Tensor:
    total = usual_size(size + fillers) - size
    return total // fillers + (torch.arange(fillers) < total % fillers)
