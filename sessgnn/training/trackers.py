"""The config group ``logger``: a run's config, epochs and results, sent to a Lightning logger."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lightning.pytorch import loggers
from lightning.pytorch.loggers import Logger

from sessgnn.errors import SessgnnError
from sessgnn.options import check_options, look_up
from sessgnn.runs import describe, flatten
from sessgnn.training.checkpoint import Epoch


def _csv(folder: Path) -> Logger:
    for name in ("metrics.csv", "hparams.yaml"):  # A continued run logs its epochs again.
        (folder / "log" / name).unlink(missing_ok=True)
    return loggers.CSVLogger(folder, name="", version="log")


def _tensorboard(folder: Path) -> Logger:
    return loggers.TensorBoardLogger(folder, name="", version="log", default_hp_metric=False)


def _wandb(folder: Path, project: str, entity: str | None, offline: bool) -> Logger:
    return loggers.WandbLogger(
        _run_name(folder), folder, offline=offline, project=project, entity=entity
    )


def _mlflow(folder: Path, experiment: str, tracking_uri: str) -> Logger:
    return loggers.MLFlowLogger(experiment, _run_name(folder), tracking_uri)


def _run_name(folder: Path) -> str:
    return "/".join(folder.parts[-2:])


_LOGGERS: dict[str, Callable[..., Logger]] = {
    "csv": _csv,
    "tensorboard": _tensorboard,
    "wandb": _wandb,
    "mlflow": _mlflow,
}


class Tracker:
    """Checks its options at once, but touches nothing until it is ``opened``."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._make: Callable[[Path], Logger] | None = None
        self.logger: Logger | None = None
        if not config:
            return
        make, options = look_up(_LOGGERS, config, "logger")
        check_options(make, options, "logger", folder=None)
        if find_spec(config["name"]) is None:
            raise SessgnnError.missing_extra(f"logger={config['name']}", config["name"])
        self._make = partial(make, **options)

    @contextmanager
    def opened(self, folder: Path, config: Mapping[str, Any]) -> Iterator[None]:
        if self._make is None:
            yield
            return
        logger, status = None, "failed"
        with self._guarded():
            self.logger = logger = self._make(folder)
            logger.log_hyperparams(flatten({k: v for k, v in config.items() if k != "logger"}))
        try:
            yield
            status = "success"
        finally:
            if logger is not None:
                with suppress(Exception) if self.logger is None else self._guarded():
                    logger.finalize(status)
                    if isinstance(logger, loggers.WandbLogger):  # Or the next job joins this run.
                        logger.experiment.finish(exit_code=int(status != "success"))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """All that a tracker gets is in ``metrics.json`` too, so its fault stops no training."""
        try:
            yield
        except Exception as error:
            self.logger, cause = None, describe(error).splitlines()[0]
            print(f"sessgnn: the tracker failed, and gets nothing more: {cause}", file=sys.stderr)

    def log_epoch(self, epoch: Epoch) -> None:
        rate = {"examples_per_second": epoch.examples / epoch.seconds}
        self.log({"train": epoch.train | rate, "valid": epoch.valid}, epoch.epoch)

    def log(self, groups: Mapping[str, Mapping[str, float]], epoch: int) -> None:
        if self.logger is not None:
            # MLflow allows no "@" in a name.
            values = {
                f"{group}/{name.replace('@', '_at_')}": value
                for group, metrics in groups.items()
                for name, value in metrics.items()
            }
            with self._guarded():
                self.logger.log_metrics(values, step=epoch)
                self.logger.save()
