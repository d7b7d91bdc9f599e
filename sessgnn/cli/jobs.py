"""Runs a command's job under Hydra, once or as a sweep."""

import os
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

Config = dict[str, Any]


def run_jobs(job: Callable[[Config, Path], None], command: str, arguments: list[str]) -> None:
    """Calls ``job(config, folder)`` for each config that ``arguments`` compose."""

    @hydra.main(config_path="pkg://sessgnn.conf", config_name=command, version_base="1.3")
    def task(composed: DictConfig) -> None:
        folder = Path(HydraConfig.get().runtime.output_dir)
        try:
            _run_in(folder, job, composed)
        finally:
            with suppress(OSError):  # Succeeds only if the job failed before it wrote anything.
                folder.rmdir()

    argv, wants_traceback = sys.argv, "HYDRA_FULL_ERROR" in os.environ
    # Hydra reads only sys.argv, and prints its own traceback unless told to re-raise.
    sys.argv = [f"sessgnn {command}", *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        task()
    except (HydraException, OmegaConfBaseException) as error:
        if wants_traceback:
            raise
        raise SessgnnError.from_hydra(error) from None
    finally:
        sys.argv = argv
        if not wants_traceback:
            del os.environ["HYDRA_FULL_ERROR"]


def _run_in(folder: Path, job: Callable[[Config, Path], None], composed: DictConfig) -> None:
    for result in ("model", "metrics.json", "stats.json", "clicks.parquet"):
        if (folder / result).exists():
            raise SessgnnError(
                f"{folder} already holds a result ({result}), which is never overwritten. "
                "Choose another folder, or remove this one."
            )
    job(cast(Config, OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)), folder)


def write_config(config: Config, folder: Path) -> None:
    (folder / "config.yaml").write_text(OmegaConf.to_yaml(config), encoding="utf-8")
