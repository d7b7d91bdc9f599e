"""Whole trainings, from the log in memory to the model, and the test accuracy that each buys."""

from time import perf_counter

from benchmarks.contenders import load, recipe_of
from benchmarks.results import Rows
from sessgnn.report.names import DATASETS
from sessgnn.training import fit

_RUNS = [
    ("diginetica", "model=mean_gru trainer.max_epochs=2"),
    ("diginetica", "experiment=fast"),
    ("diginetica", "model=sgnn_hn trainer.max_epochs=2"),
    ("diginetica", "model=sgnn_hn"),
    ("tmall", "experiment=fast"),
]


def measure(rounds: int) -> Rows:
    rows: Rows = []
    for data, options in _RUNS:
        log, recipe = load(f"data={data}"), recipe_of(f"data={data}", *options.split())
        started = perf_counter()
        fitted = fit(recipe, log)
        seconds, evaluator, info = perf_counter() - started, recipe.evaluator, fitted.info
        ranking = evaluator.rank(fitted.model.scorer(), evaluator.examples(log, "test", info), info)
        metrics = evaluator.metrics(ranking, info)
        scores = {name.upper(): f"{100 * metrics[name]:.2f}" for name in ("hr@20", "mrr@20")}
        rows.append(
            {"Data": DATASETS[data], "Options": f"`{options}`", "Seconds": seconds, **scores}
        )
        print(rows[-1], flush=True)
    return rows
