"""Under CPU autocast, appends a filler session that rounds up a batch's nodes and clicks.

oneDNN compiles and keeps a bf16 kernel for every new shape, and no two batches have the same:
that costs as much as the encoder itself, and hundreds of megabytes. The filler touches no other
session, and the model drops its row.
"""

import torch
import torch.nn.functional as F
from torch_geometric.data import Data

# At most an eighth more, and usually a sixteenth.
_SIGNIFICANT_BITS = 4


def round_up_sequences(batch: Data) -> Data:
    """For the output of ``ToClickSequence``."""
    if not _needs_rounding(batch):
        return batch
    extra = _filler(batch.x.size(0))
    return Data(
        x=F.pad(batch.x, (0, extra)), click_count=F.pad(batch.click_count, (0, 1), value=extra)
    )


def round_up_stars(graph: Data) -> Data:
    """For the output of ``ToStarGraph``."""
    if not _needs_rounding(graph):
        return graph
    nodes, clicks = graph.x.size(0), graph.click_index.size(0)
    extra_nodes, extra_clicks = _filler(nodes), _filler(clicks)
    return Data(
        x=F.pad(graph.x, (0, extra_nodes)),
        edge_index=graph.edge_index,
        star_index=F.pad(graph.star_index, (0, extra_nodes), value=graph.click_count.size(0)),
        click_index=F.pad(graph.click_index, (0, extra_clicks), value=nodes),
        click_count=F.pad(graph.click_count, (0, 1), value=extra_clicks),
    )


def _needs_rounding(batch: Data) -> bool:
    return batch.x.is_cpu and torch.is_autocast_enabled("cpu")


def _filler(size: int) -> int:
    step = 1 << max(size.bit_length() - _SIGNIFICANT_BITS, 0)
    return step - size % step
