import torch
import torch.nn.functional as F
from torch_geometric.data import Data

# Sizes are rounded up to 4 significant bits: at most an eighth more, usually a sixteenth.
_SIGNIFICANT_BITS = 4


def round_up_shapes(graph: Data) -> Data:
    """Under CPU autocast, appends a filler session that rounds up a star graph's nodes and clicks.

    oneDNN compiles and keeps a bf16 kernel for every new shape, and no two batches have the same:
    that costs as much as the encoder itself, and hundreds of megabytes. The filler touches no
    other session, and the caller drops its row.
    """
    if not (graph.x.is_cpu and torch.is_autocast_enabled("cpu")):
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


def _filler(size: int) -> int:
    step = 1 << max(size.bit_length() - _SIGNIFICANT_BITS, 0)
    return step - size % step
