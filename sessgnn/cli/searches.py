"""What a search needs beyond a grid. A repeated one asks for the same trials only until a result
differs, as when a failed trial now succeeds; so its folder may hold the trials of several."""

from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser

from sessgnn.errors import SessgnnError
from sessgnn.files import staged
from sessgnn.runs import Config, RunFolder, settings


def is_search(hydra: Any) -> bool:
    """Whether the sweeper picks its jobs by their results."""
    return hydra.mode.name == "MULTIRUN" and not hydra.sweeper._target_.endswith(".BasicSweeper")


def as_trial(config: Config) -> Config:
    if not config.get("protocol", {}).get("valid_fraction"):
        raise SessgnnError("A search picks by the validation metric, so it needs protocol=holdout.")
    return {**config, "protocol": {**config["protocol"], "test": False, "refit": False}}


def trial_folder(path: Path, config: Config) -> RunFolder:
    """``path``, or if another trial has that, the first such name with a ``-2``, ``-3``..."""

    def own(config: Config) -> Config:
        return {
            key: value for key, value in settings(config).items() if not key.startswith("code.")
        }

    names = (path.name + f"-{number}" * (number > 1) for number in count(1))
    folders = (RunFolder(path.with_name(name)) for name in names)
    return next(f for f in folders if not f.config.exists() or own(f.read_config()) == own(config))


def finished_trials(root: Path) -> list[RunFolder]:
    return [run for run in RunFolder.all_under(root) if run.path.parent == root and _is_trial(run)]


def _is_trial(run: RunFolder) -> bool:
    return run.metrics.exists() and bool(run.read_metrics().get("valid"))


def write_best(root: Path, searched: Collection[str]) -> None:
    """Over all trials there, in the place of what Optuna wrote of this command's."""

    def value(run: RunFolder) -> float:
        return run.read_metrics()["valid"][run.read_config()["trainer"]["monitor"]]

    if trials := finished_trials(root):
        best = max(trials, key=value)
        typed = OverridesParser.create().parse_overrides(best.read_metrics()["overrides"])
        params = {o.get_key_element(): o.value() for o in typed if o.get_key_element() in searched}
        params = {key: getattr(value, "text", value) for key, value in params.items()}
        results = {"name": "optuna", "best_params": params, "best_value": value(best)}
        with staged(root / "optimization_results.yaml") as draft:
            draft.write_text(yaml.safe_dump(results | {"folder": best.path.name}, sort_keys=False))
        print(f"The best of all {len(trials)} finished trials is {best.path}: {value(best):.4f}")
