from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

from sessgnn.data.benchmark import Benchmark
from sessgnn.data.click_log import ClickLog
from sessgnn.data.log_file import LogFile
from sessgnn.data.synthetic import Synthetic
from sessgnn.options import build, look_up


class DataSource(Protocol):
    """Building a source only checks its options; ``load`` does the reading."""

    @property
    def name(self) -> str: ...

    def load(self) -> ClickLog: ...


SOURCES: dict[str, type[DataSource]] = {
    "benchmark": Benchmark,
    "file": LogFile,
    "synthetic": Synthetic,
}


def every_click(source: DataSource, log: ClickLog, frame: Any = None) -> ClickLog:
    """The source's ``log``, with all of it for training. A cut through a file loses clicks, so
    that file, or the ``frame`` in its place, is read again."""
    if isinstance(source, LogFile) and source.is_cut:
        return replace(source, test_days=0).load(frame)
    return log.all_in("train")


def build_source(config: Mapping[str, Any]) -> DataSource:
    """Builds the source that ``config["source"]`` names, with the other entries as its options."""
    source_class, options = look_up(SOURCES, config, "data", key="source")
    return build(source_class, options, "data")
