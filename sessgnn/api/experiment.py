import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from sessgnn import training
from sessgnn.api.config import compose_config
from sessgnn.data import ClickLog, LogFile
from sessgnn.options import build
from sessgnn.recommender import Recommender, TrainedModel


def fit(
    clicks: Any,
    model: str = "sgnn_hn",
    *,
    protocol: str = "holdout",
    seed: int = 0,
    overrides: Sequence[str] = (),
    **data_options: Any,
) -> Recommender:
    """Trains on a click log as ``sessgnn train data=file`` does, and writes nothing.

    Args:
        clicks: A pandas or polars frame with a row for each click, or the path of a file.
        model: A choice of the config group ``model``.
        protocol: ``"holdout"`` or ``"full"``.
        seed: Fixes weights, dropout and example order.
        overrides: Any others, as on the command line, such as ``["trainer.max_epochs=8"]``.
        **data_options: The keys of ``data=file``, such as ``item_col="sku"`` or ``test_days=0``.

    Returns:
        The model, with its validation and test results in ``metrics``.
    """
    overrides = [overrides] if isinstance(overrides, str) else overrides
    choices = ["data=file", f"model={model}", f"protocol={protocol}", f"seed={seed}", *overrides]
    config = compose_config(*choices)
    options = {**config.pop("data"), "cache": False, **data_options}
    is_path = isinstance(clicks, str | os.PathLike)
    if is_path:
        options["path"] = clicks
    options = {
        k: os.fspath(v) if isinstance(v, os.PathLike) else v
        for k, v in options.items()
        if k != "source"
    }
    recipe, source = training.Recipe.from_config(config), build(LogFile, options, "data")

    log = source.load() if is_path else source.load_frame(clicks)
    if recipe.trainer.progress:
        print(*log.report.lines(), sep="\n", file=sys.stderr)
    with torch.random.fork_rng(devices=[]):
        return train_and_test(recipe, source.name, log, log.stats())


def train_and_test(
    recipe: training.Recipe,
    name: str,
    log: ClickLog,
    stats: dict[str, Any],
    save_to: Path | None = None,
) -> Recommender:
    """One whole run. The model is saved before it is tested, so that no fault there can lose it."""
    fitted = training.fit(recipe, log)
    trained_on = {"name": name, "fingerprint": stats["fingerprint"]}
    recommender = Recommender(
        TrainedModel(fitted.model, recipe.model, fitted.item_ids, fitted.popularity, trained_on)
    )
    if save_to is not None:
        recommender.save(save_to)

    started = perf_counter()
    tested = recipe.protocol.test and stats["test_examples"] > 0
    recommender.metrics = {
        "valid": fitted.chosen.valid,
        "test": recommender.evaluate(log, recipe.eval_batch_size) if tested else {},
        "data": stats,
        "timing": {
            "train_seconds": fitted.train_seconds,
            "train_examples_per_second": fitted.examples_per_second,
            "test_seconds": perf_counter() - started if tested else 0.0,
            "device": recipe.device.type,
            "precision": recipe.precision_used,
        },
        "batch_size": fitted.batch_size,
        "epoch": fitted.chosen.epoch,
        "history": [asdict(epoch) for epoch in fitted.history],
    }
    return recommender
