"""Keeps prepared logs, each as one Parquet file named by all that it was made from."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import polars as pl

from sessgnn.data.click_log import ClickLog
from sessgnn.data.report import Report
from sessgnn.files import staged

MAX_BYTES, MAX_ENTRIES = 5 << 30, 50
_METADATA = "sessgnn"


def cached(
    folder: Path, files: Sequence[Path], options: str, prepare: Callable[[], ClickLog]
) -> ClickLog:
    """Several jobs may call this at once: each sees a whole entry or none. A cache that is
    damaged or cannot be written costs only time."""
    before = [file.stat() for file in files]
    digest = hashlib.sha256(options.encode())
    # The code too, so that no upgrade can be served what an older version made.
    for file in [*files, *sorted(Path(__file__).parent.rglob("*.py"))]:
        with file.open("rb") as handle:
            digest.update(hashlib.file_digest(handle, "sha256").digest())
    entry = folder / f"{digest.hexdigest()[:32]}.parquet"

    with suppress(
        OSError, KeyError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException
    ):
        saved = json.loads(pl.read_parquet_metadata(entry)[_METADATA])
        log = ClickLog(
            pl.read_parquet(entry, glob=False), saved["min_prefix"], Report(**saved["report"])
        )
        if log.fingerprint == saved["fingerprint"]:
            with suppress(OSError):
                os.utime(entry)
            return log

    log = prepare()
    after = [file.stat() for file in files]
    if all(
        (a.st_size, a.st_mtime_ns) == (b.st_size, b.st_mtime_ns)
        for a, b in zip(before, after, strict=True)
    ):
        saved = {
            "min_prefix": log.min_prefix,
            "report": asdict(log.report),
            "fingerprint": log.fingerprint,
        }
        with suppress(OSError), staged(entry) as draft:
            log.clicks.write_parquet(
                draft, compression="lz4", statistics=False, metadata={_METADATA: json.dumps(saved)}
            )
            draft.chmod(0o600)  # It is a copy of the user's clicks.
        with suppress(OSError):
            _prune(folder)
    return log


def _prune(folder: Path) -> None:
    """Keeps the entries that were used last. Nothing else in the folder is touched."""
    entries = {file: file.stat() for file in folder.glob("[0-9a-f]" * 32 + ".parquet")}
    latest, size = sorted(entries, key=lambda file: -entries[file].st_mtime_ns), 0
    for number, file in enumerate(latest):
        size += entries[file].st_size
        if size > MAX_BYTES or number >= MAX_ENTRIES:
            with suppress(pl.exceptions.PolarsError):
                if _METADATA in pl.read_parquet_metadata(file):
                    file.unlink(missing_ok=True)
