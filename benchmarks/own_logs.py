"""Times `sessgnn prepare` on made-up CSVs, beside polars reading the same files.

python -m benchmarks.own_logs --output benchmarks/results/own_logs.json

Each timing is a new process. Imports are left out of `seconds` and are in `wall_seconds`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl

from benchmarks.timing import machine
from sessgnn.files import write_json

_TIMED = """
import json, re, sys, time
{imports}
started = time.perf_counter()
{work}
seconds = time.perf_counter() - started
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps({{"seconds": seconds, "peak_mib": peak}}))
"""
_READ = _TIMED.format(imports="import polars", work="polars.read_csv(sys.argv[1])")
_PREPARE = _TIMED.format(
    imports="import hydra, sessgnn.cli.display; from sessgnn.cli import main", work="main()"
)


def write_log(path: Path, clicks: int, iso: bool) -> None:
    """A month of interleaved sessions of about five clicks, in time order, as a shop logs them."""
    rng = np.random.default_rng(0)
    session = np.cumsum(rng.random(clicks) < 0.2)
    start = rng.integers(30 * 86_400_000, size=session[-1] + 1)
    time = pl.Series(1_700_000_000_000 + start[session] + rng.integers(1_200_000, size=clicks))
    pl.DataFrame(
        {
            "session_id": "s" + pl.Series(session).cast(pl.String),
            "item_id": "sku-"
            + pl.Series(rng.random(clicks) ** 3 * clicks / 100).cast(pl.Int64).cast(pl.String),
            "timestamp": pl.from_epoch(time, "ms") if iso else time,
        }
    ).sort("timestamp").write_csv(path)


def measure(script: str, *arguments: object) -> dict[str, float]:
    started = perf_counter()
    command = [sys.executable, "-c", script, *map(str, arguments)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return json.loads(output.splitlines()[-1]) | {"wall_seconds": perf_counter() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--output", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()

    results = {}
    for clicks, iso in ((1_000_000, False), (10_000_000, False), (10_000_000, True)):
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "clicks.csv")
            write_log(path, clicks, iso)
            reads, runs = [], []
            for number in range(options.rounds):
                reads.append(measure(_READ, path)["seconds"])
                places = [
                    f"data.cache_dir={scratch}/cache{number}",
                    f"hydra.run.dir={scratch}/{number}",
                ]
                runs.append(measure(_PREPARE, "prepare", "data=file", f"data.path={path}", *places))
        row = {key: median(run[key] for run in runs) for key in runs[0]}
        row |= {"read_seconds": median(reads), "times_reading": row["seconds"] / median(reads)}
        name = f"{clicks:,} clicks, {'ISO' if iso else 'epoch'} times"
        results[name] = {key: round(value, 2) for key, value in row.items()}
        print(name, results[name], flush=True)
    if options.output:
        write_json(options.output, {"machine": machine(), "results": results})


if __name__ == "__main__":
    main()
