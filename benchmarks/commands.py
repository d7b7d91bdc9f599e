"""Whole processes, start-up included: each command, the same work from Python, and a sweep."""

import json
import shutil
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.own_logs import write_log
from benchmarks.processes import run_python
from benchmarks.results import Rows

_FIT = "import sessgnn; sessgnn.fit('clicks.csv', overrides=['trainer.max_epochs=1'])"
_RECOMMEND = "import sessgnn; sessgnn.Recommender.load('run/model').recommend(['sku-1'])"
_COMMAND = """
from sessgnn.cli import main
try:
    main()
except SystemExit as stop:
    assert not stop.code, stop.code
"""
_SEEDS = 5


def measure(rounds: int) -> Rows:
    rows: Rows = []

    def time(title: str, command: str, times: int = 1) -> None:
        arguments = [command] if command.startswith("import") else [_COMMAND, *command.split()]
        seconds, peak = map(
            median, zip(*(run_python(*arguments) for _ in range(times)), strict=True)
        )
        rows.append({"What": title, "Seconds": seconds, "Peak MiB": peak})
        print(rows[-1], flush=True)

    with TemporaryDirectory() as scratch, chdir(scratch):
        write_log(Path("clicks.csv"), 100_000, iso=False)
        data = "data=file data.path=clicks.csv data.cache=false"
        time("`sessgnn --help`", "--help", rounds)
        time("`sessgnn train --help`", "train --help", rounds)
        time(
            "`train`, an epoch of 100,000 clicks",
            f"train {data} trainer.max_epochs=1 hydra.run.dir=run",
        )
        time("The same with `sessgnn.fit`", _FIT)
        time("`recommend`, one session", "recommend run/model sku-1")
        time("The same with `Recommender`", _RECOMMEND)
        time(
            "`recommend`, 20,000 sessions",
            "recommend run/model --input clicks.csv --output top.csv",
        )
        for name in ("demo", "diginetica"):
            rows.append(
                {"What": f"A sweep's overhead for each job, {name}", "Seconds": _overhead(name)}
            )
        for number in range(100):
            _copy_as_another_setting(Path("diginetica-1/0"), Path(f"many/{number}"), number)
        time("`report`, 5 Diginetica runs", f"report diginetica-{_SEEDS}", rounds)
        time("`report`, 100 runs in 34 rows", "report many")
        time("The same with `--plots`", "report many --plots plots")
    return rows


def _overhead(data: str) -> float:
    """What one more job adds to a sweep's time, beyond its training, validation and test."""
    outside = []
    for jobs in (1, _SEEDS):
        folder = Path(f"{data}-{jobs}")
        options = [f"data={data}", "trainer.max_steps=1", "protocol.max_valid_scores=1e7"]
        sweep = [f"seed=range({jobs})", f"hydra.sweep.dir={folder}"]
        seconds, _ = run_python(_COMMAND, "train", "-m", *options, *sweep)
        for path in folder.glob("*/metrics.json"):
            timing = json.loads(path.read_text())["timing"]
            seconds -= sum(timing[f"{part}_seconds"] for part in ("train", "valid", "test"))
        outside.append(seconds)
    return (outside[1] - outside[0]) / (_SEEDS - 1)


def _copy_as_another_setting(run: Path, copy: Path, number: int) -> None:
    shutil.copytree(run, copy, ignore=shutil.ignore_patterns("model"))
    config = (copy / "config.yaml").read_text().replace("dim: 96", f"dim: {2 + number // 3}")
    (copy / "config.yaml").write_text(config.replace("\nseed: 0", f"\nseed: {number % 3}"))
