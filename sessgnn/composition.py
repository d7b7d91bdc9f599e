"""What the commands and the Python functions share of Hydra. Needs no torch."""

import filecmp
import os
from collections.abc import Callable, Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sessgnn.errors import SessgnnError
from sessgnn.overrides import as_typed
from sessgnn.runs import Config
from sessgnn.saved_options import with_saved_options

Completion = Callable[[Config], Config]

_PART_GROUPS = (
    "model",
    "features",
    "transform",
    "head",
    "blend",
    "rerank",
    "pretrain",
    "loss",
    "aux",
    "optimizer",
    "callbacks",
)


def open_part_groups() -> None:
    """Lets ``model.dim=32`` set a key that no YAML file lists. A part's signature holds its
    defaults, and is what catches a misspelt key."""
    node = OmegaConf.create({group: {} for group in _PART_GROUPS})
    for group in _PART_GROUPS:
        OmegaConf.set_struct(node[group], False)
    ConfigStore.instance().store("sessgnn_parts", node)


def checked_config_dir(config_dir: str | os.PathLike[str]) -> Path:
    """A user's folder of configs. Hydra would pass over a file named like a packaged one."""
    folder, packaged = Path(config_dir).expanduser().absolute(), Path(str(files("sessgnn.conf")))
    if not folder.is_dir():
        raise SessgnnError(f"The config folder {folder} does not exist.")
    for ours in packaged.rglob("*.yaml"):
        theirs = folder / ours.relative_to(packaged)
        if theirs.is_file() and not filecmp.cmp(ours, theirs, shallow=False):
            raise SessgnnError(
                f"{theirs} is named like one of sessgnn's own configs, which would be used in its "
                f"place. Rename it; it can build on ours with `defaults: [{ours.stem}, _self_]`."
            )
    return folder


def resolve(composed: DictConfig, complete: Completion | None = None) -> Config:
    """As plain values, without Hydra's own settings. ``complete`` adds defaults first, so that
    ``${model.dim}`` can refer to one."""
    own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    if complete is not None:
        own = OmegaConf.create(complete(cast(Config, OmegaConf.to_container(own))))
        OmegaConf.copy_cache(composed, own)  # So that ${now:...} stays as in the folder's name.
    return cast(Config, OmegaConf.to_container(own, resolve=True, throw_on_missing=True))


def compose_command(
    command: str,
    overrides: Iterable[str],
    config_dir: str | os.PathLike[str] | None = None,
    complete: Completion | None = None,
) -> Config:
    """What ``sessgnn COMMAND`` would compose. Leaves a running Hydra app as it was."""
    overrides = with_saved_options(as_typed(overrides))
    if config_dir is not None:
        path = QuotedString(f"file://{checked_config_dir(config_dir)}", Quote.single)
        overrides.append(f"hydra.searchpath=[{path.with_quotes()}]")
    open_part_groups()
    state = Singleton.get_state()
    of_the_app = (GlobalHydra, JobRuntime, VersionBase)
    others = {kind: value for kind, value in state["instances"].items() if kind not in of_the_app}
    Singleton.set_state({**state, "instances": others})
    try:
        try:
            with initialize_config_module("sessgnn.conf", version_base="1.3"):
                composed = compose(command, overrides)
        except ValueError as error:  # For a number given to a config group.
            raise SessgnnError.from_hydra(error) from None
        return resolve(composed, complete)
    except (HydraException, OmegaConfBaseException) as error:
        raise SessgnnError.from_hydra(error) from None
    finally:
        Singleton.set_state(state)


def with_options(node: Config, options: Config) -> Config:
    """Keyword arguments from Python on top of a config node. A path becomes text."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return node | {key: plain(value) for key, value in options.items()}
