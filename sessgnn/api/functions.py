"""The functions that ``sessgnn`` itself offers."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from typing import Any

import torch

from sessgnn.api.config import compose_config
from sessgnn.api.experiment import Experiment
from sessgnn.data import ClickLog, LogFile
from sessgnn.errors import SessgnnError
from sessgnn.models import Model, build_model, find_model, model_names
from sessgnn.recommender import Recommender
from sessgnn.runs import SWEEP_GROUPS, Config
from sessgnn.training import Recipe

_COMMAND_ONLY = (*(f"{group}=" for group in SWEEP_GROUPS), "hydra.", "hydra/")


def list_models() -> list[str]:
    """The names that ``model=`` takes, those from other packages included."""
    return model_names()


def create_model(name: str, num_items: int, head: str = "none", **options: Any) -> Model:
    """An untrained model with its default recipe's arguments.

    Args:
        name: One of :func:`list_models`.
        num_items: Size of the catalogue. Item ids run from 0.
        head: A choice of the config group ``head``.
        **options: Arguments that differ from the recipe's, such as ``dim=64``.
    """
    config = compose_config(*_choose_model(name), f"head={head}")
    config["model"].update(options)
    return build_model(Recipe.from_config(config).model, num_items)


def _choose_model(name: str) -> list[str]:
    """A model from outside the package has no config, so its signature's defaults apply."""
    find_model({"name": name}, "model")
    is_packaged = files("sessgnn.conf").joinpath("model", f"{name}.yaml").is_file()
    return [f"model={name}"] if is_packaged else ["model=custom", f"model.name={name}"]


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
        model: One of :func:`list_models`.
        protocol: ``"holdout"`` or ``"full"``.
        seed: Fixes weights, dropout and example order.
        overrides: Any others, as on the command line, such as ``["trainer.max_epochs=8"]``.
        **data_options: The keys of ``data=file``, such as ``item_col="sku"`` or ``test_days=0``.

    Returns:
        The model, with its validation and test results in ``metrics``.
    """
    overrides = [overrides] if isinstance(overrides, str) else overrides
    choices = ["data=file", *_choose_model(model), f"protocol={protocol}", f"seed={seed}"]
    config = _one_run(*choices, "data.cache=false", *overrides)
    is_path = isinstance(clicks, str | os.PathLike)
    options = {**config["data"], **data_options, **({"path": clicks} if is_path else {})}
    config["data"] = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value
        for key, value in options.items()
    }
    experiment = Experiment.from_config(config)
    source = experiment.source
    if not isinstance(source, LogFile):
        raise SessgnnError("sessgnn.fit reads `clicks`, so data= must be file or a preset of it.")
    return _run(experiment, source.load if is_path else partial(source.load_frame, clicks))


def train(*overrides: str) -> Recommender:
    """One run of ``sessgnn train`` with those overrides, such as ``"data=tmall"``, but with no run
    folder. Returns the model, with its validation and test results in ``metrics``."""
    if not all(isinstance(override, str) for override in overrides):
        raise SessgnnError('Pass each override as text: sessgnn.train("data=tmall", "seed=1").')
    experiment = Experiment.from_config(_one_run(*overrides))
    return _run(experiment, experiment.source.load)


def _one_run(*overrides: str) -> Config:
    for override in overrides:
        if str(override).lstrip("+").startswith(_COMMAND_ONLY):
            raise SessgnnError(
                f"From Python, a call is one run with no folder, so {override} would do nothing. "
                "Use the command sessgnn train."
            )
    config = compose_config(*overrides)
    if config.get("logger", {}).get("name", "csv") != "csv":
        raise SessgnnError("From Python a run writes nothing, so it takes no logger=.")
    return config


def _run(experiment: Experiment, load: Callable[[], ClickLog]) -> Recommender:
    experiment.recipe.check_hardware()
    log = load()
    if experiment.recipe.trainer.progress:
        for line in log.report.lines():
            print(line, file=sys.stderr)
    with torch.random.fork_rng(devices=[]):
        return experiment.run(log, log.stats())
