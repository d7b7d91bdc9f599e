from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pooch

from sessgnn.data.cache import cached
from sessgnn.data.click_log import SPLITS, ClickLog
from sessgnn.data.options import ReadOptions, SplitOptions
from sessgnn.data.readers import Table, files_at, read_frame, read_table
from sessgnn.data.report import Report
from sessgnn.data.sessions import to_sessions
from sessgnn.data.splits import split_sessions
from sessgnn.errors import SessgnnError

Paths = str | list[str] | None


@dataclass(frozen=True, kw_only=True)
class LogFile(ReadOptions, SplitOptions):
    """A user's own log. ``conf/data/file.yaml`` explains each entry."""

    name: str = "file"
    path: Paths = None
    valid_path: Paths = None
    test_path: Paths = None
    cache: bool = True
    cache_dir: str | None = None
    root: str | None = None
    """Unused; lets one ``data.root`` serve a sweep that includes a file."""

    def load(self, frame: Any = None) -> ClickLog:
        """With a pandas or polars ``frame``, that takes the place of ``path``."""
        given = {"train": self.path, "valid": self.valid_path, "test": self.test_path}
        if frame is not None:
            given["train"] = None
        elif not self.path:
            raise SessgnnError("Say where the clicks are, with data.path=FILE.")
        elif self.format == "pickles" and (folder := Path(str(self.path)).expanduser()).is_dir():
            whole = folder / "all_train_seq.txt"
            given["train"] = str(whole if whole.exists() else folder / "train.txt")
            given["test"] = self.test_path or str(folder / "test.txt")
        files = {split: files_at(paths) for split, paths in given.items() if paths}
        readers = {split: partial(read_table, paths, self) for split, paths in files.items()}
        if frame is not None:
            return self._prepare({"train": partial(read_frame, frame), **readers})
        if not self.cache:
            return self._prepare(readers)
        folder = Path(self.cache_dir or pooch.os_cache("sessgnn") / "prepared").expanduser()
        every_file = [path for paths in files.values() for path in paths]
        return cached(folder, every_file, repr((self, files)), partial(self._prepare, readers))

    @property
    def is_cut(self) -> bool:
        """Whether the split is a cut through one file, and not given."""
        return not (self.valid_path or self.test_path or self.format == "pickles")

    def _prepare(self, readers: Mapping[str, Callable[[], Table]]) -> ClickLog:
        report, sessions = Report(), {}
        min_prefixes: set[int] = set()
        is_published = self.procedure == "papers" or self.format == "pickles"
        options = self.keeping("duplicate", "shared_id", "bot") if is_published else self
        for split, read in readers.items():
            table = read()
            min_prefixes |= {table.min_prefix} if table.min_prefix else set()
            sessions[split] = to_sessions(table, options, report, split == "train")
            del table  # Its text is most of the memory.
        if len(min_prefixes) > 1:
            raise SessgnnError(
                f"The files' shortest prefixes differ in length ({sorted(min_prefixes)}), so they "
                "are not of one benchmark. Use files from the same source."
            )

        splits = split_sessions(
            sessions["train"], sessions.get("valid"), sessions.get("test"), self, report
        )
        time = pl.col("tick") if all(s.real_times for s in sessions.values()) else pl.lit(None)
        clicks = pl.concat(
            frame.select(
                *sessions.get(split, sessions["train"]).as_text(),
                time=time.cast(pl.Datetime("us")),
                split=pl.lit(split, SPLITS),
            )
            for split, frame in splits.items()
        )
        return ClickLog(clicks, min_prefixes.pop() if min_prefixes else 1, report)
