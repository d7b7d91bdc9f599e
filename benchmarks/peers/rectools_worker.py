"""Runs in RecTools' environment. For each line on stdin, prints SASRec's examples a second."""

import sys
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

_STEPS = 3


class _Timer(Callback):
    """From the end of the first step."""

    def on_train_batch_end(self, trainer: Any, module: Any, out: Any, batch: Any, nth: int) -> None:
        if nth == 0:
            self.started, self.examples = perf_counter(), 0
        else:
            self.examples += int(batch["y"].count_nonzero())
        if nth == _STEPS:
            print(self.examples / (perf_counter() - self.started), flush=True)


def _trainer() -> Trainer:
    quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "logger": False}
    return Trainer(
        accelerator="cpu",
        max_steps=1 + _STEPS,
        callbacks=[_Timer()],
        enable_model_summary=False,
        **quiet,
    )


if __name__ == "__main__":
    clicks = np.load("clicks.npz")
    columns = {Columns.User: clicks["session"], Columns.Item: clicks["item"], Columns.Weight: 1.0}
    frame = pd.DataFrame(columns)
    frame[Columns.Datetime] = pd.to_datetime(frame.index, unit="s")
    dataset = Dataset.construct(frame)
    examples_in_session = len(frame) / frame[Columns.User].nunique() - 1
    for _ in sys.stdin:
        SASRecModel(
            n_blocks=2,
            n_heads=1,
            n_factors=100,
            loss="softmax",
            session_max_len=int(sys.argv[1]),
            batch_size=round(512 / examples_in_session),
            get_trainer_func=_trainer,
        ).fit(dataset)
