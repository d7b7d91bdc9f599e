"""`sessgnn prepare` on made-up CSVs, beside polars reading the same files. Imports not timed."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl

from benchmarks.processes import isolated, peak_mib
from benchmarks.results import Rows
from sessgnn.cli import main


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


def measure(rounds: int) -> Rows:
    rows: Rows = []
    for clicks, iso in ((1_000_000, False), (10_000_000, False), (10_000_000, True)):
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "clicks.csv")
            write_log(path, clicks, iso)
            runs = [(isolated(_read, path), *isolated(_prepare, path, n)) for n in range(rounds)]
        read, seconds, peak = map(median, zip(*runs, strict=True))
        costs = {"`prepare`, s": seconds, "Peak MiB": peak, "`read_csv`, s": read}
        kind = {"Clicks": clicks, "Times": "ISO text" if iso else "Epoch"}
        rows.append({**kind, **costs, "Ratio": seconds / read})
    return rows


def _read(path: Path) -> float:
    started = perf_counter()
    pl.read_csv(path)
    return perf_counter() - started


def _prepare(path: Path, number: int) -> tuple[float, float]:
    places = [f"data.cache_dir={path}-cache{number}", f"hydra.run.dir={path}-{number}"]
    started = perf_counter()
    main(["prepare", "data=file", f"data.path={path}", *places])
    return perf_counter() - started, peak_mib()
