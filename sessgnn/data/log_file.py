from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pooch

from sessgnn.data.cache import cached
from sessgnn.data.click_log import ClickLog
from sessgnn.data.options import FeatureOptions, ReadOptions, SplitOptions
from sessgnn.data.readers import Table, files_at, read_frame, read_table
from sessgnn.data.report import Report
from sessgnn.data.sessions import Sessions, to_sessions
from sessgnn.data.side_files import feature_columns, with_side
from sessgnn.data.split_clicks import SPLITS
from sessgnn.data.splits import split_sessions
from sessgnn.errors import SessgnnError

Paths = str | list[str] | None


@dataclass(frozen=True, kw_only=True)
class LogFile(ReadOptions, SplitOptions, FeatureOptions):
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
        is_papers = self.procedure == "papers" and self.target_events is None
        options = replace(self, target_events="all") if is_papers else self
        return with_side(self._load_clicks(frame), options, self)

    def _load_clicks(self, frame: Any) -> ClickLog:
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
            is_train = split == "train"
            carried = (
                feature_columns(table, self, report) if is_train and not self.items_path else []
            )
            sessions[split] = to_sessions(table, options, report, is_train, carried)
            del table  # Its text is most of the memory.
        if len(min_prefixes) > 1:
            raise SessgnnError(
                f"The files' shortest prefixes differ in length ({sorted(min_prefixes)}), so they "
                "are not of one benchmark. Use files from the same source."
            )

        splits = split_sessions(
            sessions["train"], sessions.get("valid"), sessions.get("test"), self, report
        )
        unused = [] if self._has_events(sessions, report) else ["event"]
        time = pl.col("tick") if all(s.real_times for s in sessions.values()) else pl.lit(None)
        frames = [
            frame.select(
                *sessions.get(split, sessions["train"]).as_text(),
                time.cast(pl.Datetime("us")).alias("time"),
                pl.lit(split, SPLITS).alias("split"),
                pl.exclude("number", "item", "tick", "end", *unused),
            )
            for split, frame in splits.items()
        ]
        clicks = pl.concat(frames, how="diagonal").cast({pl.Categorical: pl.String})
        return ClickLog(clicks, min_prefixes.pop() if min_prefixes else 1, report)

    def _has_events(self, sessions: dict[str, Sessions], report: Report) -> bool:
        if any("event" not in part.clicks.columns for part in sessions.values()):
            if self.needs_events:
                raise SessgnnError("No column of event types was found. Set data.event_col.")
            return False
        if self.needs_events or self.event_col or self.events:
            return True
        clicks = sessions["train"].clicks
        varies = clicks.n_unique(["item", "event"]) > clicks["item"].n_unique()
        if not varies and clicks["event"].n_unique() > 1:
            report.notes.append("No event types, as that column never varies within an item")
        return varies
