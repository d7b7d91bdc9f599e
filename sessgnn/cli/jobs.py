"""Runs a command's job under Hydra, once or as a sweep."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sessgnn.errors import SessgnnError
from sessgnn.runs import Config

# ValueErrors: Hydra's for a number given to a config group, Optuna's when every trial has failed.
_PLAIN_ERRORS = ("Config group override", "No trials are completed")


class Stop(BaseException):
    """Carries a message out of a Hydra callback, where an ``Exception`` is only a warning."""


def run_jobs(job: Callable[[Config, Path], Any], command: str, arguments: list[str]) -> None:
    """Calls ``job(config, folder)`` for each config that ``arguments`` compose."""

    @hydra.main(config_path="pkg://sessgnn.conf", config_name=command, version_base="1.3")
    def task(composed: DictConfig) -> Any:
        folder = Path(HydraConfig.get().runtime.output_dir)
        try:
            return job(resolve(composed), folder)
        finally:
            with suppress(OSError):  # Succeeds only if the job failed before it wrote anything.
                folder.rmdir()

    argv, wants_traceback = sys.argv, "HYDRA_FULL_ERROR" in os.environ
    # Hydra reads only sys.argv, and prints its own traceback unless told to re-raise.
    sys.argv = [f"sessgnn {command}", *_with_first_choices(arguments)]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        task()
    except Stop as stop:
        raise SessgnnError(str(stop)) from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        is_ours = type(error) is ValueError and not str(error).startswith(_PLAIN_ERRORS)
        if wants_traceback or is_ours:
            raise
        raise SessgnnError.from_hydra(error) from None
    finally:
        sys.argv = argv
        if not wants_traceback:
            del os.environ["HYDRA_FULL_ERROR"]


def _with_first_choices(arguments: list[str]) -> list[str]:
    """Puts ``model=a`` before ``model=a,b``, which then replaces it in each job.

    Hydra first applies a sweep's fixed values to each swept group's default, so it would refuse a
    key that every swept model has and the default model lacks. A search would keep ``a`` fixed.
    """
    if any(argument.startswith(("search=", "hydra/sweeper=")) for argument in arguments):
        return arguments
    extended = []
    for argument in arguments:
        if swept := re.fullmatch(r"([\w/]+=\w+)(,\w+)+", argument):
            extended.append(swept[1])
        extended.append(argument)
    return extended


def resolve(composed: DictConfig) -> Config:
    """As plain values, without Hydra's own settings."""
    own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    return cast(Config, OmegaConf.to_container(own, resolve=True, throw_on_missing=True))
