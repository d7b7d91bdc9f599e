"""Checks a sweep's jobs before the first one starts, and sums it up at the end."""

import os
import shlex
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from sessgnn.cli.jobs import Stop
from sessgnn.composition import resolve
from sessgnn.errors import SessgnnError
from sessgnn.files import write_json
from sessgnn.runs import PLAN, Config, RunFolder, describe, read_document


def is_search(hydra: Any) -> bool:
    """Whether the sweeper picks its jobs by their results."""
    return hydra.mode.name == "MULTIRUN" and not hydra.sweeper._target_.endswith(".BasicSweeper")


def complete(config: Config) -> Config:
    from sessgnn.training import with_defaults  # Only now, so that --help needs no torch.

    return with_defaults(config)


def as_trial(config: Config) -> Config:
    if not config.get("protocol", {}).get("valid_fraction"):
        raise SessgnnError("A search picks by the validation metric, so it needs protocol=holdout.")
    return {**config, "protocol": {**config["protocol"], "test": False, "refit": False}}


class SweepKeeper(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            jobs = _checked_jobs(config)
            if not is_search(config.hydra):
                write_json(Path(config.hydra.sweep.dir, PLAN), {"jobs": jobs})
        except Exception as error:
            raise Stop(f"{describe(error)}\nNo job was started.") from None

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        root = Path(config.hydra.sweep.dir)
        if is_search(config.hydra):
            runs = RunFolder.all_under(root)
        else:
            runs = [RunFolder(root / job["folder"]) for job in read_document(root / PLAN)["jobs"]]
        print(f"For the table: {shlex.join(['sessgnn', 'report', str(root)])}")
        if is_search(config.hydra):
            print(f"To test the winner: {shlex.join(['sessgnn', 'retrain', str(root)])}")
        failed = [f"  {run.path}: {run.read_error()}" for run in runs if run.error.exists()]
        if failed:
            summary = f"{len(failed)} of {len(runs)} jobs failed. Repeat the command to retry them."
            raise Stop("\n".join([summary, *failed]))


def _checked_jobs(master: DictConfig) -> list[dict[str, Any]]:
    from sessgnn.api import Experiment
    from sessgnn.training import World

    hydra, searching = master.hydra, is_search(master.hydra)
    if World.under_torchrun():
        raise SessgnnError("Under torchrun, every process would run the sweep. Use a launcher.")
    if searching and "maximize" not in str(hydra.sweeper.get("direction", "maximize")):
        raise SessgnnError("Higher metrics are better: set hydra.sweeper.direction=maximize.")

    root = Path(hydra.sweep.dir)  # Before any job is composed, so that all get the same ${now}.
    jobs: dict[str, dict[str, Any]] = {}
    for number, overrides in enumerate(_job_overrides(master)):
        try:
            config, folder = _compose(master, overrides, number)
            experiment = Experiment.from_config(as_trial(config) if searching else config)
            if hydra.launcher._target_.endswith(".BasicLauncher"):
                experiment.recipe.check_hardware()
            if searching:
                continue
            experiment.refuse_another(RunFolder(folder))
            name = os.path.relpath(folder, root)
            if name in jobs:
                raise SessgnnError(f"Another job has its folder, {folder}: see hydra.sweep.subdir.")
        except (HydraException, OmegaConfBaseException, SessgnnError) as error:
            cause = SessgnnError.from_hydra(error)
            raise SessgnnError(f"Job {number} ({' '.join(overrides)}): {cause}") from None
        jobs[name] = {"folder": name, "overrides": overrides, "config": experiment.config}
    return list(jobs.values())


def _job_overrides(master: DictConfig) -> Iterator[list[str]]:
    """Every job of a grid. For a search: each choice and each end of a range, one at a time."""
    sweeper = master.hydra.sweeper
    given = [f"{key}={value}" for key, value in (sweeper.get("params") or {}).items()]
    given += OmegaConf.to_container(master.hydra.overrides.task)  # type: ignore[arg-type]
    parsed = OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides(given)
    choices = list({item.get_key_element(): _choices(item) for item in parsed}.values())
    if not is_search(master.hydra):
        yield from map(list, product(*choices))
        return
    first = [values[0] for values in choices]
    yield first
    for index, values in enumerate(choices):
        for value in values[1:]:
            yield [*first[:index], value, *first[index + 1 :]]


def _choices(override: Override) -> list[str]:
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        values = [str(sweep.start), str(sweep.end)]
    elif override.is_sweep_override():
        values = list(override.sweep_string_iterator())
    else:
        values = [override.get_value_element_as_str()]
    return [f"{override.get_key_element()}={value}" for value in values]


def _compose(master: DictConfig, overrides: list[str], number: int) -> tuple[Config, Path]:
    job = GlobalHydra.instance().config_loader().load_sweep_config(master, list(overrides))
    with open_dict(job):
        job.hydra.job.id = job.hydra.job.num = number
    hydra_config = HydraConfig.instance()
    before = hydra_config.cfg
    hydra_config.set_config(job)  # For values that refer to ${hydra:...}.
    try:
        return resolve(job, complete), Path(job.hydra.sweep.dir, str(job.hydra.sweep.subdir))
    finally:
        hydra_config.cfg = before
