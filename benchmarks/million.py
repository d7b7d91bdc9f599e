"""The sampled softmax on 10 million synthetic clicks, at 43,000 items and at a million."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import torch

from benchmarks.contenders import load, recipe_of
from benchmarks.processes import isolated, peak_mib
from benchmarks.results import Rows
from sessgnn.evaluation import rank_examples
from sessgnn.training import fit

_PLAIN = ["recipe=plain", "optimizer=adam", "loss=sampled_softmax"]
_RUNS = [("sgnn_hn", 43_000, 400), ("sgnn_hn", 1_000_000, 400), ("cotrec", 1_000_000, 30)]


def measure(rounds: int) -> Rows:
    return [isolated(_time, *run) for run in _RUNS]


def _time(model: str, num_items: int, steps: int) -> dict[str, object]:
    log = load(f"data.num_items={num_items}", "data.num_sessions=2000000")
    log.stats()
    recipe = recipe_of(f"model={model}", *_PLAIN, f"trainer.max_steps={steps}")
    with TemporaryDirectory() as scratch:
        fitted = fit(recipe, log, Path(scratch, "checkpoint"))
    test = log.examples("test", fitted.info.item_ids).select(torch.arange(2048))
    started = perf_counter()
    rank_examples(fitted.model.scorer(), test, fitted.info.popularity)
    return {
        "Model": model,
        "Items": len(fitted.info.item_ids),
        "Steps": steps,
        "Train/s": fitted.examples_per_second,
        "Test/s": len(test) / (perf_counter() - started),
        "Peak GiB": peak_mib() / 1024,
    }
