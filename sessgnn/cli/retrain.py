"""Trains the winner of a search, or of any validated sweep, for the final table."""

from pathlib import Path
from statistics import median_high

from hydra.core.config_store import ConfigStore

from sessgnn.cli import train
from sessgnn.errors import SessgnnError
from sessgnn.report import Row, group_runs, load_runs
from sessgnn.report.formats import one_line
from sessgnn.runs import without_validation


def run(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        ConfigStore.instance().store("sessgnn_winner", {})
        return train.run(["--help"], "retrain")
    if not arguments or not Path(arguments[0]).is_dir():
        raise SessgnnError("Name a search's folder first: sessgnn retrain DIR seed=0,1,2")
    winner = _winner(Path(arguments[0]))
    runs, overrides = winner.finished("valid"), arguments[1:]
    epochs = median_high(run.metrics["epoch"] for run in runs)
    print(one_line(f"The winner is {winner.name}, at epoch {epochs}: {runs[0].folder.path}"))

    config = without_validation(runs[0].config, epochs)
    node = {key: value for key, value in config.items() if key not in ("code", "logger")}
    ConfigStore.instance().store("sessgnn_winner", node)
    swept = {"seed": "0,1,2" if winner.is_seeded("valid") else "0"}
    if (windows := config["data"].get("windows", 1)) > 1:
        swept["data.window"] = f"range({windows})"
    given = {override.partition("=")[0] for override in overrides}
    train.run([*(f"{k}={v}" for k, v in swept.items() if k not in given), *overrides], "retrain")


def _winner(folder: Path) -> Row:
    rows = [row for row in group_runs(load_runs([folder])) if row.finished("valid")]
    if not rows:
        raise SessgnnError(f"No run under {folder} has finished with validation metrics.")
    monitors = {row.settings["trainer.monitor"] for row in rows}
    if (
        len({(row.dataset, row.settings["protocol.valid_fraction"]) for row in rows})
        + len(monitors)
        > 2
    ):
        raise SessgnnError(
            f"The runs under {folder} differ in their validation data or in trainer.monitor, so "
            "they have no one winner. Name the folder of one search."
        )
    (monitor,) = monitors
    return max(rows, key=lambda row: row.values("valid", monitor).mean())
