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
from sessgnn.cli.searches import as_trial, finished_trials, is_search, write_best
from sessgnn.composition import resolve
from sessgnn.errors import SessgnnError
from sessgnn.files import write_json
from sessgnn.runs import PLAN, Config, RunFolder, describe, read_document


def complete(config: Config) -> Config:
    from sessgnn.training import with_defaults  # Only now, so that --help needs no torch.

    return with_defaults(config)


class SweepKeeper(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        root = Path(config.hydra.sweep.dir)
        try:
            jobs = _checked_jobs(config)
            if is_search(config.hydra):
                _refuse_another_search(config, root)
            else:
                if (root / PLAN).exists() and "jobs" not in read_document(root / PLAN):
                    raise SessgnnError(f"{root / PLAN} is not a sweep's, and is never overwritten.")
                write_json(root / PLAN, {"jobs": jobs})
        except Exception as error:
            raise Stop(f"{describe(error)}\nNo job was started.") from None
        self._earlier_errors = _errors(RunFolder.all_under(root))

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        root = Path(config.hydra.sweep.dir)
        print(f"For the table: {shlex.join(['sessgnn', 'report', str(root)])}")
        if is_search(config.hydra):
            write_best(root, _searched(config))
            print(f"To test it: {shlex.join(['sessgnn', 'retrain', str(root)])}")
            runs = RunFolder.all_under(root)
            # A trial that this command did not ask for is not one that a repeat would retry.
            errors = _errors(runs) - self._earlier_errors
        else:
            runs = [RunFolder(root / job["folder"]) for job in read_document(root / PLAN)["jobs"]]
            errors = _errors(runs)
        failed = [f"  {run.path}: {run.read_error()}" for run in runs if run in dict(errors)]
        if failed:
            summary = f"{len(failed)} of {len(runs)} jobs failed. Repeat the command to retry them."
            raise Stop("\n".join([summary, *failed]))


def _errors(runs: list[RunFolder]) -> set[tuple[RunFolder, int]]:
    return {(run, run.error.stat().st_mtime_ns) for run in runs if run.error.exists()}


def _refuse_another_search(master: DictConfig, root: Path) -> None:
    """The trials there must be ones that this search could ask for, but for its ranges."""
    from sessgnn.api import Experiment

    searched = _searched(master)
    fixed = [
        text for text in next(_job_overrides(master)) if text.partition("=")[0] not in searched
    ]
    for trial in finished_trials(root)[:1]:
        drawn = [o for o in trial.read_metrics()["overrides"] if o.partition("=")[0] in searched]
        config, _ = _compose(master, fixed + drawn, 0)
        Experiment.from_config(as_trial(config)).refuse_another(trial)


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


def _overrides(master: DictConfig) -> dict[str, Override]:
    sweeper = master.hydra.sweeper
    given = [f"{key}={value}" for key, value in (sweeper.get("params") or {}).items()]
    given += OmegaConf.to_container(master.hydra.overrides.task)  # type: ignore[arg-type]
    parsed = OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides(given)
    return {item.get_key_element(): item for item in parsed}


def _searched(master: DictConfig) -> list[str]:
    return [key for key, item in _overrides(master).items() if item.is_sweep_override()]


def _job_overrides(master: DictConfig) -> Iterator[list[str]]:
    """Every job of a grid. For a search: each choice and each end of a range, one at a time."""
    choices = list(map(_choices, _overrides(master).values()))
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
