"""Every model's default recipe: 30 steps, or its counting, and then up to 5,000 test examples."""

from time import perf_counter

import torch

from benchmarks.contenders import load, recipe_of
from benchmarks.processes import isolated, peak_mib
from benchmarks.results import Rows
from sessgnn.evaluation import rank_examples
from sessgnn.models import MODELS
from sessgnn.training import fit

_RUNS = [*(f"model={name}" for name in MODELS), "head=repeat", "loss=sampled_softmax"]


def measure(rounds: int) -> Rows:
    rows: Rows = []
    for run in _RUNS:
        small, large = (isolated(_time, data, run) for data in ("demo", "diginetica"))
        rates = {"Train/s": large[0], "Test/s": large[1], "Peak MiB": large[2]}
        rows.append({"Run": f"`{run}`", **rates, "Demo train/s": small[0], "Demo test/s": small[1]})
        print(rows[-1], flush=True)
    return rows


def _time(data: str, run: str) -> tuple[float | None, float, float]:
    log = load(f"data={data}")
    fitted = fit(recipe_of(f"data={data}", run, "trainer.max_steps=30"), log)
    is_counted = fitted.model.trainable() is None
    test = log.examples("test", fitted.info.item_ids)
    test = test.select(torch.arange(len(test))[:5000])
    started = perf_counter()
    rank_examples(fitted.model.scorer(), test, fitted.info.popularity)
    return (
        None if is_counted else fitted.examples_per_second,
        len(test) / (perf_counter() - started),
        peak_mib(),
    )
