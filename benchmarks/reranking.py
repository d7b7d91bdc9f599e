"""`experiment=best` on small logs, on new items alone, as the log grows, and in serving.

python -m benchmarks.reranking small_logs|growth
python -m benchmarks.reranking new_items|serving MODEL...
"""

import argparse
import os
from pathlib import Path
from time import process_time
from typing import Any

import sessgnn
from benchmarks import results
from benchmarks.contenders import load
from benchmarks.processes import isolated, peak_mib
from benchmarks.recommend import serving_speed
from benchmarks.results import Rows
from sessgnn.api import compose_config
from sessgnn.data import build_source, every_click
from sessgnn.evaluation import Evaluator
from sessgnn.gains import HEADLINE, title_of
from sessgnn.models import MODELS, CountingModel
from sessgnn.parts import name_of

QUIET = ["experiment=best", "trainer.progress=false"]
SAMPLES = {
    "Diginetica": ("file", "diginetica/train-item-views.csv"),
    "JData": ("file", "jdata/train.csv"),
    "LESSR's": ("lines", "lessr/train.txt"),
    "MovieLens 100K": ("recbole", "recbole/ml-100k.inter"),
    "OTTO": ("otto", "otto/train.jsonl"),
    "RecBole's Diginetica": ("recbole", "recbole/diginetica-session.test.inter"),
    "RetailRocket": ("file", "retailrocket/events.csv"),
    "session-rec's Yoochoose": ("file", "session-rec/yoochoose-clicks-100k_train_full.txt"),
    "Yoochoose": ("yoochoose_raw", "yoochoose/yoochoose-clicks.dat"),
}
_FIRST_CLICKS = 5000


def small_logs() -> Rows:
    """Each sample log and its first 5,000 clicks, beside the best non-neural model on that test."""
    folder, rows = Path(os.environ["SESSGNN_DATA"]).parent / "samples", []
    counting = [name for name, model in MODELS.items() if issubclass(model, CountingModel)]
    options = [*QUIET, f"baselines=[{','.join(counting)}]"]
    for name, (preset, file) in SAMPLES.items():
        data = [f"data={preset}", f"data.path={folder / file}"]
        try:
            source = build_source(compose_config(*data)["data"])
            clicks = every_click(source, source.load()).clicks
            runs = {clicks.height: sessgnn.train(*options, *data)}
        except sessgnn.SessgnnError as error:
            print(name, error)
            continue
        if clicks.height > _FIRST_CLICKS:
            first = clicks.head(_FIRST_CLICKS).select("session", "item")
            runs[_FIRST_CLICKS] = sessgnn.fit(first, overrides=options)
        for size, run in runs.items():
            if not run.metrics["test"]:
                print(name, "gives no test example.")
                continue
            rows.append({"Log": name, "Clicks": size, **_beside_baselines(run.metrics)})
            print(rows[-1], run.metrics["rerank"], flush=True)
    return rows


def _beside_baselines(metrics: dict[str, Any]) -> dict[str, Any]:
    row, own = {"Test examples": metrics["context"]["examples"]}, metrics["baseline_sample"]
    for metric in HEADLINE:
        low, high = metrics["context"]["interval"][metric]
        best = max(metrics["baselines"], key=lambda name: metrics["baselines"][name][metric])
        score = (own or metrics)["test"][metric]
        row[title_of(metric)] = f"{100 * score:.1f} ± {50 * (high - low):.1f}"
        row[f"Best baseline's {title_of(metric)}"] = (
            f"{100 * metrics['baselines'][best][metric]:.1f} `{best}`"
        )
    return row


def new_items(*models: Path) -> Rows:
    """Models that were trained on Tmall with `protocol=full`, as under `protocol.exclude_seen`."""
    log, evaluator, rows = load("data=tmall"), Evaluator(exclude_seen=True), []
    for folder in models:
        model = sessgnn.Recommender.load(folder)
        scores = evaluator.metrics(model.rank(log, evaluator), model.info)
        rows.append(
            {
                "Trained with": _name(model),
                **{title_of(m): f"{100 * scores[m]:.2f}" for m in HEADLINE},
            }
        )
        print(rows[-1], flush=True)
    return sorted(rows, key=lambda row: -float(row["HR@20"]))


def _name(model: sessgnn.Recommender) -> str:
    if "rerank" not in model.trained.config:
        return f"`model={name_of(model.trained.config)}`"
    return f"`experiment=best{' protocol.exclude_seen=true' * bool(model.model.excludes_seen)}`"


def growth() -> Rows:
    """A whole run on synthetic sessions of 5 clicks, over 4,000 items."""
    return [isolated(_costs, sessions) for sessions in (5000, 50_000)]


def _costs(sessions: int) -> dict[str, float]:
    data = ["data.num_items=4000", f"data.num_sessions={sessions}"]
    compose_config()  # For the imports.
    before, started = peak_mib(), process_time()
    run = sessgnn.train(*QUIET, *data, "protocol=full", "protocol.test=false")
    return {
        "Examples": run.metrics["data"]["train_examples"],
        "CPU time, s": process_time() - started,
        "MiB beyond imports": peak_mib() - before,
    }


def serving(*models: Path) -> Rows:
    """For models that were trained on Diginetica."""
    log, rows = load("data=diginetica"), []
    for folder in models:
        model = sessgnn.Recommender.load(folder)
        size = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        rows.append({"Model": _name(model), **serving_speed(model, log), "Saved, MB": size})
    return rows


if __name__ == "__main__":
    parts: dict[str, Any] = {p.__name__: p for p in (small_logs, new_items, growth, serving)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("models", nargs="*", type=Path)
    arguments = parser.parse_args()
    results.save(f"reranking_{arguments.part}", parts[arguments.part](*arguments.models))
