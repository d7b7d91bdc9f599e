"""Runs in Cornac's environment. For each line on stdin, prints GRU4Rec's examples a second."""

import sys
from collections.abc import Iterator
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np
from cornac.data import SequentialDataset
from cornac.models.gru4rec import recom_gru4rec

_WARM_UP, _STEPS = 10, 150
_all_batches = recom_gru4rec.io_iter


def _timed_batches(**options: Any) -> Iterator[Any]:
    """The first steps of an epoch. Cornac has no limit on steps."""
    batches, examples = _all_batches(**options), 0
    yield from islice(batches, _WARM_UP)
    started = perf_counter()
    for batch in islice(batches, _STEPS):
        examples += len(batch[0])
        yield batch
    print(examples / (perf_counter() - started), flush=True)


if __name__ == "__main__":
    clicks = np.load("clicks.npz")
    rows = zip(clicks["session"].tolist(), clicks["item"].tolist(), strict=True)
    train = SequentialDataset.from_sit([(*row, time) for time, row in enumerate(rows)])
    recom_gru4rec.io_iter = _timed_batches
    for _ in sys.stdin:
        recom_gru4rec.GRU4Rec(layers=[100], batch_size=512, n_sample=2048, n_epochs=1).fit(train)
