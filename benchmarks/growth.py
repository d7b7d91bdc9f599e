"""How time and memory grow, from 50,000 synthetic clicks on 4,000 items in sessions of 5."""

from time import perf_counter
from typing import Any

from benchmarks.contenders import load, recipe_of
from benchmarks.processes import isolated, peak_mib
from benchmarks.results import Rows
from sessgnn.evaluation import rank_examples
from sessgnn.training import fit

_BASE = ["data.num_items=4000", "data.num_sessions=10000"]
_TENFOLD = {
    "clicks": ["data.num_sessions=100000"],
    "items": ["data.num_items=40000"],
    "length": ["data.num_sessions=1000", "data.mean_length=50"],  # As many clicks in all.
}
_RUNS = ["model=sgnn_hn", "model=cotrec", "model=gru4rec", "model=stan"]


def measure(rounds: int) -> Rows:
    rows: Rows = []
    for run in _RUNS:
        base = isolated(_costs, run, [])
        grown = {name: isolated(_costs, run, change) for name, change in _TENFOLD.items()}
        for cost in base:
            ratios = {f"10x {name}": costs[cost] / base[cost] for name, costs in grown.items()}
            rows.append(dict[str, Any](Run=f"`{run}`", Cost=cost, Base=base[cost], **ratios))
    return rows


def _costs(run: str, change: list[str]) -> dict[str, float]:
    recipe, before = recipe_of(run, "trainer.max_epochs=1", "batch_size=1024"), peak_mib()
    log = load(*_BASE, *change)
    fitted, started = fit(recipe, log), perf_counter()
    test = log.examples("test", fitted.info.item_ids)
    rank_examples(fitted.model.scorer(), test, fitted.info.popularity)
    seconds = {"Epoch, s": fitted.train_seconds, "Test, s": perf_counter() - started}
    return {**seconds, "MiB beyond imports": peak_mib() - before}
