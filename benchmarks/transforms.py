"""Each transform on a whole batch, beside the usual way: one session at a time, then collating."""

from functools import partial
from typing import Any

from torch_geometric.data import Batch, Data

from benchmarks.contenders import sample_batch
from benchmarks.results import Rows
from benchmarks.timing import milliseconds
from sessgnn import transforms


def _one_by_one(transform: Any, sessions: Data) -> Batch:
    parts = sessions.clicks.split(sessions.length.tolist())
    return Batch.from_data_list([transform(Data(clicks=clicks)) for clicks in parts])


def measure(rounds: int) -> Rows:
    batches, rows = {size: sample_batch(size) for size in (32, 1024)}, []
    for name in (name for name in transforms.__all__ if name.startswith("To")):
        transform, row = getattr(transforms, name)(), dict[str, Any](Transform=f"`{name}`")
        for size, sessions in batches.items():
            row[f"ms, {size:,}"] = milliseconds(partial(transform, sessions), rounds)
            if isinstance(transform, transforms.ToClickSequence):
                stock = partial(_one_by_one, transform, sessions)
                row[f"One by one, {size:,}"] = milliseconds(stock, rounds)
        rows.append(row)
    return rows
