"""The functions that ``sessgnn`` itself offers."""

import os
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from lightning import Callback
from lightning.pytorch.utilities.seed import isolate_rng

from sessgnn.api.experiment import Experiment
from sessgnn.composition import compose_command, with_options
from sessgnn.data import LogFile
from sessgnn.errors import SessgnnError
from sessgnn.info import DatasetInfo
from sessgnn.models import Model, build_model, model_names
from sessgnn.models.registry import model_part
from sessgnn.recommender import Recommender
from sessgnn.runs import SWEEP_GROUPS, Config, RunFolder
from sessgnn.summary import context_lines
from sessgnn.training import Recipe, with_defaults

Folder = str | os.PathLike[str] | None

_COMMAND_ONLY = (*(f"{group}=" for group in SWEEP_GROUPS), "hydra.", "hydra/")


def compose_config(*overrides: str, config_dir: Folder = None) -> Config:
    """What ``sessgnn train`` would compose, with every default."""
    return compose_command("train", overrides, config_dir, with_defaults)


def list_models() -> list[str]:
    """The names that ``model=`` takes, those from other packages included."""
    return model_names()


def create_model(
    name: str | type,
    num_items: int | None = None,
    head: str = "none",
    *,
    info: DatasetInfo | None = None,
    config_dir: Folder = None,
    **options: Any,
) -> Model:
    """An untrained model with its default recipe's arguments.

    Args:
        name: One of :func:`list_models`, a model of ``config_dir``, or a class or its path.
        num_items: Size of the catalogue. Item ids run from 0.
        head: A choice of the config group ``head``.
        info: In place of ``num_items``, such as a ``SessionDataset``'s.
        config_dir: A folder of your own configs.
        **options: Arguments that differ from the recipe's, such as ``dim=64`` or ``layer=GCNConv``.
    """
    if info is None and num_items is not None:
        info = DatasetInfo.of_size(num_items)
    if info is None or num_items not in (None, info.num_items):
        raise SessgnnError("Give create_model num_items or info; if both, they must agree.")

    def complete(config: Config) -> Config:
        # Now, so that ${model.dim} sees them. A config cannot hold other objects.
        plain = {k: v for k, v in options.items() if isinstance(v, int | float)}
        return with_defaults({**config, "model": config["model"] | plain})

    choices = [*_choose_model(name, config_dir), f"head={head}"]
    config = compose_command("train", choices, config_dir, complete)
    return build_model(Recipe.model_of({**config, "model": config["model"] | options}), info)


def _choose_model(name: str | type, config_dir: Folder) -> list[str]:
    """A model with no config takes its signature's defaults."""
    name = f"{name.__module__}.{name.__name__}" if isinstance(name, type) else name
    folders = [files("sessgnn.conf"), *([Path(config_dir).expanduser()] if config_dir else [])]
    if any(folder.joinpath("model", f"{name}.yaml").is_file() for folder in folders):
        return [f"model={name}"]
    key = "_target_" if "." in str(name) else "name"
    model_part({key: name})
    return ["model=custom", f"model.{key}={name}"]


def fit(
    clicks: Any,
    model: str | type | None = None,
    *,
    protocol: str | None = None,
    seed: int | None = None,
    overrides: Sequence[str] = (),
    config_dir: Folder = None,
    run_dir: Folder = None,
    callbacks: Sequence[Callback] = (),
    **data_options: Any,
) -> Recommender:
    """Trains on a click log as ``sessgnn train data=file`` does.

    Args:
        clicks: A pandas or polars frame with a row for each click, or what ``data.path`` takes.
        model: As for :func:`create_model`. Default: the experiment's, else ``"sgnn_hn"``.
        protocol: ``"holdout"``, the default, or ``"full"``.
        seed: Fixes weights, dropout and example order. Default: 0.
        overrides: Any others, as on the command line, such as ``["trainer.max_epochs=8"]``.
        config_dir: As for :func:`train`, like the next two.
        run_dir: Where to write the run.
        callbacks: Lightning callbacks.
        **data_options: The keys of ``data=file``, such as ``item_col="sku"`` or ``test_days=0``.

    Returns:
        The model, with its validation and test results in ``metrics``.
    """
    choices = [] if model is None else _choose_model(model, config_dir)
    choices += [
        f"{k}={v}" for k, v in {"protocol": protocol, "seed": seed}.items() if v is not None
    ]
    choices = ["data=file", *choices, *([overrides] if isinstance(overrides, str) else overrides)]
    config = _one_run(["data.cache=false", *choices], config_dir, run_dir)
    is_path = isinstance(clicks, str | os.PathLike) or (
        isinstance(clicks, list) and all(isinstance(one, str | os.PathLike) for one in clicks)
    )
    config["data"] = with_options(
        config["data"], data_options | ({"path": clicks} if is_path else {})
    )
    experiment = Experiment.from_config(config, callbacks, None if is_path else clicks)
    if not isinstance(experiment.source, LogFile):
        raise SessgnnError("sessgnn.fit reads `clicks`, so data= must be file or a preset of it.")
    if clicks is None:
        raise SessgnnError("Expected a pandas or polars frame or a path, not None.")
    return _run(experiment, run_dir, choices)


def train(
    *overrides: str,
    config_dir: Folder = None,
    run_dir: Folder = None,
    callbacks: Sequence[Callback] = (),
) -> Recommender:
    """One run of ``sessgnn train``.

    Args:
        *overrides: As on the command line, such as ``"data=tmall"``.
        config_dir: A folder of your own configs, as ``--config-dir``.
        run_dir: The run folder. A repeated call continues it, or if it is finished loads its
            model. Without one, nothing is written.
        callbacks: Lightning callbacks, after any that the config names.

    Returns:
        The model, with its validation and test results in ``metrics``.
    """
    if not all(isinstance(override, str) for override in overrides):
        raise SessgnnError('Pass each override as text: sessgnn.train("data=tmall", "seed=1").')
    experiment = Experiment.from_config(_one_run(overrides, config_dir, run_dir), callbacks)
    return _run(experiment, run_dir, overrides)


def _one_run(overrides: Sequence[str], config_dir: Folder, run_dir: Folder) -> Config:
    for override in overrides:
        if str(override).lstrip("+").startswith(_COMMAND_ONLY):
            raise SessgnnError(
                f"From Python, a call is one run, with no folder but run_dir=, so {override} would "
                "do nothing. Use the command sessgnn train."
            )
    config = compose_config(*overrides, config_dir=config_dir)
    if run_dir is None and config.get("logger", {}).get("name", "csv") != "csv":
        raise SessgnnError("Without run_dir= a run writes nothing, so it takes no logger=.")
    return config


def _run(experiment: Experiment, run_dir: Folder, overrides: Sequence[str]) -> Recommender:
    experiment.recipe.check_hardware()
    folder = None if run_dir is None else RunFolder(Path(run_dir).expanduser())
    if folder is not None:
        experiment.refuse_another(folder)
    log = experiment.load_log()
    if experiment.recipe.trainer.progress:
        for line in log.report.lines():
            print(line, file=sys.stderr)
    with isolate_rng(include_cuda=experiment.recipe.device.type == "cuda"):
        if folder is None:
            recommender = experiment.run(log, log.stats())
        else:
            ran = experiment.run_in(folder, log, log.stats(), overrides)
            recommender = ran or experiment.load(folder)
    if experiment.recipe.trainer.progress:
        for line in context_lines(recommender.metrics, experiment.recipe.protocol.refit):
            print(line, file=sys.stderr)
    return recommender
