"""Files and frames to tables whose columns still have the user's names."""

from pathlib import Path

from sessgnn.data.options import Format, ReadOptions
from sessgnn.data.readers.delimited import read_delimited
from sessgnn.data.readers.files import check_file, read_text
from sessgnn.data.readers.frames import read_frame, read_parquet
from sessgnn.data.readers.json_lines import read_json_lines
from sessgnn.data.readers.lists import expand_prefix_lists, read_lines, read_pickle
from sessgnn.data.readers.table import Table
from sessgnn.errors import SessgnnError

__all__ = ["Table", "check_file", "format_of", "read_frame", "read_table", "read_text"]

_FORMAT_OF: dict[str, Format] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}


def format_of(path: Path) -> Format:
    return _FORMAT_OF.get(Path(path.name.lower().removesuffix(".gz")).suffix, "table")


def read_table(path: Path, options: ReadOptions, may_be_empty: bool = False) -> Table:
    check_file(path)
    kind = format_of(path) if options.format == "auto" else options.format
    if kind == "pickles":
        return read_pickle(path)
    if kind == "parquet":
        table = read_parquet(path)
    else:
        read = {"table": read_delimited, "jsonl": read_json_lines, "lines": read_lines}[kind]
        table = read(path, options)
    if len(table.row_number) == 0 and not may_be_empty:
        raise SessgnnError(f"{path} has a header but no rows. Export it again.")
    return expand_prefix_lists(table)
