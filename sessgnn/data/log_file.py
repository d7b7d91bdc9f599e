from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pooch

from sessgnn.data.cache import cached
from sessgnn.data.click_log import SPLITS, ClickLog
from sessgnn.data.options import ReadOptions, SplitOptions
from sessgnn.data.readers import Table, check_file, read_frame, read_table
from sessgnn.data.report import Report
from sessgnn.data.sessions import to_sessions
from sessgnn.data.splits import split_sessions
from sessgnn.errors import SessgnnError


@dataclass(frozen=True, kw_only=True)
class LogFile(ReadOptions, SplitOptions):
    """A user's own log. ``conf/data/file.yaml`` explains each entry."""

    name: str = "file"
    path: str | None = None
    valid_path: str | None = None
    test_path: str | None = None
    cache: bool = True
    cache_dir: str | None = None
    root: str | None = None
    """Unused; lets one ``data.root`` serve a sweep that includes a file."""

    def load(self, frame: Any = None) -> ClickLog:
        """With a pandas or polars ``frame``, that takes the place of ``path``."""
        if frame is not None:
            others = {k: file for k, file in self._given_files().items() if k != "train"}
            return self._prepare({"train": partial(read_frame, frame), **self._readers(others)})
        files = self._files()
        for file in files.values():
            check_file(file)
        prepare = partial(self._prepare, self._readers(files))
        if not self.cache:
            return prepare()
        folder = Path(self.cache_dir or pooch.os_cache("sessgnn") / "prepared").expanduser()
        return cached(folder, list(files.values()), repr(self), prepare)

    @property
    def is_cut(self) -> bool:
        """Whether the split is a cut through one file, and not given."""
        return not (self.valid_path or self.test_path or self.format == "pickles")

    def _given_files(self) -> dict[str, Path]:
        given = {"train": self.path, "valid": self.valid_path, "test": self.test_path}
        return {split: Path(path).expanduser() for split, path in given.items() if path}

    def _readers(self, files: dict[str, Path]) -> dict[str, Callable[[], Table]]:
        return {split: partial(read_table, file, self) for split, file in files.items()}

    def _files(self) -> dict[str, Path]:
        if self.path is None:
            raise SessgnnError("Say where the clicks are, with data.path=FILE.")
        files = self._given_files()
        folder = files["train"]
        if self.format == "pickles" and folder.is_dir():
            whole = folder / "all_train_seq.txt"
            files["train"] = whole if whole.exists() else folder / "train.txt"
            files.setdefault("test", folder / "test.txt")
        return files

    def _prepare(self, readers: dict[str, Callable[[], Table]]) -> ClickLog:
        report, sessions = Report(), {}
        min_prefixes: set[int] = set()
        for split, read in readers.items():
            table = read()
            min_prefixes |= {table.min_prefix} if table.min_prefix else set()
            sessions[split] = to_sessions(table, self, report)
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
