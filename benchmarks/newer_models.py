"""Training speed of five newer models as a share of SGNN-HN's, by CPU time."""

from time import process_time
from typing import Any

import numpy as np
from lightning import Callback

from benchmarks.contenders import load, recipe_of
from benchmarks.results import Rows
from sessgnn.training import fit

_MODELS = ("atten_mixer", "core", "msgifsr", "csrm", "miasrec")
_STEPS_TO_WARM_UP = 2


class _Clock(Callback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_train_batch_end(self, *_: Any) -> None:
        self.times.append(process_time())


def measure(rounds: int) -> Rows:
    log, rows = load("data=diginetica"), []

    def seconds(model: str, loss: str) -> float:
        steps, clock = f"trainer.max_steps={_STEPS_TO_WARM_UP + rounds}", _Clock()
        fit(recipe_of("data=diginetica", f"model={model}", loss, steps), log, callbacks=[clock])
        return float(np.median(np.diff(clock.times)[-rounds:]))

    for loss in ("loss=softmax", "loss=sampled_softmax"):
        base = seconds("sgnn_hn", loss)
        shares = {f"`{model}`": round(base / seconds(model, loss), 2) for model in _MODELS}
        rows.append({"Loss": f"`{loss}`", **shares})
    return rows
