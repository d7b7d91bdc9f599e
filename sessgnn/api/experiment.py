from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from time import perf_counter
from typing import Any

import polars as pl
import torch
from lightning import Callback
from torch import Tensor

from sessgnn.data import ClickLog, DataSource, build_source
from sessgnn.errors import FolderTaken
from sessgnn.evaluation import ranking_metrics
from sessgnn.files import staged, write_json
from sessgnn.models.registry import code_digests, model_part
from sessgnn.parts import modules_to_trust, targets_in
from sessgnn.recommender import Recommender, TrainedModel
from sessgnn.runs import Config, RunFolder, refuse_changed_data
from sessgnn.training import Checkpoint, Fitted, Recipe, Tracker, World, fit, with_defaults


@dataclass(frozen=True)
class Experiment:
    """One whole run: training, then one test.

    Attributes:
        config: With every default, and under ``code`` a digest of each of the user's own classes.
    """

    config: Config
    recipe: Recipe
    source: DataSource
    tracker: Tracker
    callbacks: Sequence[Callback] = ()

    @classmethod
    def from_config(cls, config: Config, callbacks: Sequence[Callback] = ()) -> "Experiment":
        """Checks every option, and reads no data."""
        config = with_defaults(config)
        recipe, source = Recipe.from_config(config), build_source(config.get("data", {}))
        if code := code_digests(recipe.model, config):
            config["code"] = code
        return cls(config, recipe, source, Tracker(config.get("logger", {})), callbacks)

    @property
    def trusted(self) -> list[str]:
        """The modules that loading its model needs."""
        return modules_to_trust(targets_in(self.recipe.model))

    def refuse_another(self, folder: RunFolder) -> None:
        # An earlier release recorded neither the defaults of a user's class nor its code.
        defaults = model_part(self.config["model"]).signature.defaults()
        folder.refuse_another(self.config, {"model": defaults, "code": self.config.get("code", {})})

    def run(self, log: ClickLog, stats: dict[str, Any]) -> Recommender:
        """Writes nothing. The results are in the recommender's ``metrics``."""
        fitted = fit(self.recipe, log, callbacks=self.callbacks)
        recommender = self._recommender(fitted, stats)
        self._test(recommender, fitted, log, stats)
        return recommender

    def run_in(
        self,
        folder: RunFolder,
        log: ClickLog,
        stats: dict[str, Any],
        overrides: Sequence[str] = (),
        on_start: Callable[[], None] = lambda: None,
    ) -> Recommender | None:
        """Goes on from whatever an earlier attempt left in ``folder``. None if that finished."""
        if (World.under_torchrun() or World()).rank > 0:
            if folder.metrics.exists():
                return None
            fitted = fit(self.recipe, log, folder.checkpoint, callbacks=self.callbacks)
            return self._recommender(fitted, stats)
        with folder.locked():
            self.refuse_another(folder)  # Another run may have come while the data loaded.
            if folder.metrics.exists():
                then = folder.read_metrics()["data"]["fingerprint"]
                refuse_changed_data(folder.path, then, log.fingerprint)
                folder.tidy()
                return None
            on_start()
            Checkpoint.load(folder.checkpoint, log.fingerprint)  # Refuses before any write.
            folder.write_config(self.config)
            folder.error.unlink(missing_ok=True)
            try:
                return self._train_in(folder, log, stats, overrides)
            except Exception as error:
                if not isinstance(error, FolderTaken):
                    folder.write_error(error)
                raise

    def load(self, folder: RunFolder) -> Recommender:
        """The model that this experiment saved there, with its metrics if it finished."""
        recommender = Recommender.load(folder.model, self.recipe.device, self.trusted)
        if folder.metrics.exists():
            recommender.metrics = folder.read_metrics()
            recommender.metrics.pop("overrides", None)
        return recommender

    def _train_in(
        self, folder: RunFolder, log: ClickLog, stats: dict[str, Any], overrides: Sequence[str]
    ) -> Recommender:
        """Each file appears whole, and the model is saved before it is tested, so that no fault
        there can lose it."""
        tracker = self.tracker
        with tracker.opened(folder.path, self.config):
            fitted = fit(
                self.recipe,
                log,
                folder.checkpoint,
                tracker.log_epoch,
                self.callbacks,
                tracker.logger,
            )
            if folder.model.exists():
                recommender = self.load(folder)
                then = recommender.trained.trained_on["fingerprint"]
                refuse_changed_data(folder.path, then, log.fingerprint)
            else:
                recommender = self._recommender(fitted, stats)
                recommender.save(folder.model)
            test_ranks = self._test(recommender, fitted, log, stats)
            tracker.log({"test": recommender.metrics["test"]}, len(fitted.history))

        self._write_ranks(folder, log, {"valid": fitted.valid_ranks, "test": test_ranks})
        write_json(folder.metrics, {**recommender.metrics, "overrides": list(overrides)})
        folder.tidy()
        return recommender

    def _recommender(self, fitted: Fitted, stats: dict[str, Any]) -> Recommender:
        trained_on = {"name": self.source.name, "fingerprint": stats["fingerprint"]}
        return Recommender(TrainedModel(fitted.model, self.recipe.model, fitted.info, trained_on))

    def _test(
        self, recommender: Recommender, fitted: Fitted, log: ClickLog, stats: dict[str, Any]
    ) -> Tensor | None:
        """Sets the recommender's ``metrics``, and returns the test ranks."""
        recipe, started = self.recipe, perf_counter()
        listed, ranks = torch.zeros(fitted.info.num_items, dtype=torch.bool), None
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
