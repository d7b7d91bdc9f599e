import gc
import json
import shlex
import sys
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from hydra.core.hydra_config import HydraConfig

from sessgnn.cli.jobs import run_jobs
from sessgnn.cli.sweeps import as_trial, complete, is_search
from sessgnn.errors import FolderTaken, SessgnnError
from sessgnn.runs import Config, RunFolder, describe

if TYPE_CHECKING:
    from sessgnn.api import Experiment
    from sessgnn.data import ClickLog


def run(arguments: list[str], command: str = "train") -> None:
    try:
        run_jobs(partial(_job, uuid4().hex), command, arguments, complete)
    finally:
        _load.cache_clear()
        gc.unfreeze()


def _job(command_id: str, config: Config, path: Path) -> float | None:
    """Returns the validation metric, for a search. In a sweep, a failure ends only this job."""
    hydra, folder = HydraConfig.get(), RunFolder(path)
    searching, sweeping = is_search(hydra), hydra.mode.name == "MULTIRUN"  # type: ignore[union-attr]
    config = as_trial(config) if searching else config
    try:
        shared = Path(hydra.runtime.cwd, hydra.sweep.dir, ".baselines") if sweeping else None
        metrics = _train(command_id, config, folder, list(hydra.overrides.task), shared)
    except Exception as error:
        is_own = not isinstance(error, FolderTaken) and not folder.metrics.exists()
        if is_own and sweeping:
            folder.write_error(error)
        if not sweeping:
            raise
        print(f"sessgnn: job {path} failed: {describe(error)}", file=sys.stderr, flush=True)
        # A search marks the trial as failed and goes on. A grid raises once all jobs have run.
        if searching or not is_own:
            raise SessgnnError(describe(error)) from None
        return None
    finally:
        if sweeping:
            gc.collect()  # A trainer is a cycle, which would hold its model through the next job.
            gc.freeze()  # The rest is mostly torch's, and takes a third of a second to go through.
    return metrics.get("valid", {}).get(config["trainer"]["monitor"])


def _train(
    command_id: str, config: Config, folder: RunFolder, overrides: list[str], shared: Path | None
) -> dict[str, Any]:
    from sessgnn.api import Experiment
    from sessgnn.cli.display import show_metrics
    from sessgnn.training import World

    experiment = Experiment.from_config(config, shared=shared)
    experiment.recipe.check_hardware()
    world = World.under_torchrun() or World()
    if world.size > 1:
        world.check_size(experiment.recipe.trainer.devices)
    experiment.refuse_another(folder)
    log, stats = _load(command_id, json.dumps(config["data"]))

    start = partial(_show_start, experiment, log, stats)
    recommender = experiment.run_in(folder, log, stats, overrides, start)
    if world.rank > 0:
        return {}
    metrics = folder.read_metrics()
    if recommender is None:
        print(f"Skipped: {folder.path} already holds this run, finished.")
    show_metrics(metrics, experiment.recipe.protocol.refit)
    if recommender is not None:
        trusted = [word for module in experiment.trusted for word in ("--trusted", module)]
        example = ["sessgnn", "recommend", str(folder.model), *recommender.item_ids[:2], *trusted]
        timing = metrics["timing"]
        print(
            f"Trained for {timing['train_seconds']:.0f} s at "
            f"{timing['train_examples_per_second']:,.0f} examples/s; "
            f"kept epoch {metrics['epoch']}. Saved in {folder.path}\nTry: {shlex.join(example)}",
            flush=True,
        )
    return metrics


@lru_cache(maxsize=1)
def _load(command_id: str, options: str) -> tuple["ClickLog", dict[str, Any]]:
    """The jobs of one command share a log, which never changes."""
    from sessgnn.data import build_source

    log = build_source(json.loads(options)).load()
    return log, log.stats()


def _show_start(experiment: "Experiment", log: "ClickLog", stats: dict[str, Any]) -> None:
    from sessgnn.cli.display import show_data
    from sessgnn.parts import name_of

    recipe = experiment.recipe
    show_data(experiment.source.name, stats, log.report)
    print(
        f"Training {name_of(recipe.model)} on {recipe.device.type} in {recipe.precision_used}, "
        f"protocol {recipe.protocol.name}, seed {recipe.seed}",
        flush=True,
    )
