from collections.abc import Sequence
from dataclasses import asdict, dataclass
from time import perf_counter
from typing import Any

import polars as pl
import torch
from torch import Tensor

from sessgnn.data import ClickLog, DataSource, build_source
from sessgnn.evaluation import ranking_metrics
from sessgnn.files import staged, write_json
from sessgnn.recommender import Recommender, TrainedModel
from sessgnn.runs import Config, RunFolder, refuse_changed_data
from sessgnn.training import Checkpoint, Fitted, Recipe, Tracker, fit


@dataclass(frozen=True)
class Experiment:
    """One whole run: training, then one test."""

    config: Config
    recipe: Recipe
    source: DataSource
    tracker: Tracker

    @classmethod
    def from_config(cls, config: Config) -> "Experiment":
        """Checks every option, and reads no data."""
        recipe, source = Recipe.from_config(config), build_source(config.get("data", {}))
        return cls(config, recipe, source, Tracker(config.get("logger", {})))

    def run(self, log: ClickLog, stats: dict[str, Any]) -> Recommender:
        """Writes nothing. The results are in the recommender's ``metrics``."""
        fitted = fit(self.recipe, log)
        recommender = self._recommender(fitted, stats)
        self._test(recommender, fitted, log, stats)
        return recommender

    def run_in(
        self, folder: RunFolder, log: ClickLog, stats: dict[str, Any], overrides: Sequence[str] = ()
    ) -> Recommender:
        """Goes on from whatever an earlier attempt left in ``folder``. Each file appears whole, and
        the model is saved before it is tested, so that no fault there can lose it."""
        Checkpoint.load(folder.checkpoint, log.fingerprint)  # Refuses other data, before any write.
        folder.write_config(self.config)
        folder.error.unlink(missing_ok=True)
        with self.tracker.opened(folder.path, self.config):
            fitted = fit(self.recipe, log, folder.checkpoint, self.tracker.log_epoch)
            recommender = self._recommender(fitted, stats)
            if folder.model.exists():
                recommender = Recommender.load(folder.model, self.recipe.device)
                then = recommender.trained.trained_on["fingerprint"]
                refuse_changed_data(folder.path, then, log.fingerprint)
            else:
                recommender.save(folder.model)
            test_ranks = self._test(recommender, fitted, log, stats)
            self.tracker.log({"test": recommender.metrics["test"]}, len(fitted.history))

        self._write_ranks(folder, log, {"valid": fitted.valid_ranks, "test": test_ranks})
        write_json(folder.metrics, {**recommender.metrics, "overrides": list(overrides)})
        folder.tidy()
        return recommender

    def _recommender(self, fitted: Fitted, stats: dict[str, Any]) -> Recommender:
        trained_on = {"name": self.source.name, "fingerprint": stats["fingerprint"]}
        config = self.recipe.model
        return Recommender(
            TrainedModel(fitted.model, config, fitted.item_ids, fitted.popularity, trained_on)
        )

    def _test(
        self, recommender: Recommender, fitted: Fitted, log: ClickLog, stats: dict[str, Any]
    ) -> Tensor | None:
        """Sets the recommender's ``metrics``, and returns the test ranks."""
        recipe, started = self.recipe, perf_counter()
        listed, ranks = torch.zeros(len(fitted.item_ids), dtype=torch.bool), None
        if recipe.protocol.test and stats["test_examples"] > 0:
            ranks = recommender.rank(log, recipe.eval_batch_size, listed)
        recommender.metrics = {
            "valid": fitted.chosen.valid,
            "test": {} if ranks is None else ranking_metrics(ranks),
            "coverage@20": None if ranks is None else int(listed.sum()) / listed.numel(),
            "data": stats,
            "timing": {
                "train_seconds": fitted.train_seconds,
                "train_examples_per_second": fitted.examples_per_second,
                "valid_seconds": sum(epoch.valid_seconds for epoch in fitted.history),
                "test_seconds": 0.0 if ranks is None else perf_counter() - started,
                "device": recipe.device.type,
                "precision": recipe.precision_used,
                "threads": torch.get_num_threads(),
            },
            "batch_size": fitted.batch_size,
            "loss": fitted.loss,
            "epoch": fitted.chosen.epoch,
            "history": [asdict(epoch) for epoch in fitted.history],
        }
        return ranks

    def _write_ranks(
        self, folder: RunFolder, log: ClickLog, splits: dict[str, Tensor | None]
    ) -> None:
        log = log.hold_out(self.recipe.protocol.valid_fraction)
        frames = [
            log.describe(split)
            .head(len(ranks))
            .with_columns(split=pl.lit(split), rank=ranks.int().numpy())
            for split, ranks in splits.items()
            if ranks is not None
        ]
        if frames:
            with staged(folder.ranks) as draft:
                pl.concat(frames).write_parquet(draft)
