"""Files and frames to tables whose columns still have the user's names."""

from collections.abc import Sequence
from pathlib import Path, PurePath

from sessgnn.data.options import Format, ReadOptions
from sessgnn.data.readers.delimited import read_delimited
from sessgnn.data.readers.files import DECOMPRESSORS, File, files_at, with_members
from sessgnn.data.readers.frames import read_frame, read_parquet
from sessgnn.data.readers.json_lines import read_json_lines
from sessgnn.data.readers.lists import expand_prefix_lists, read_lines, read_pickle
from sessgnn.data.readers.parts import joined
from sessgnn.data.readers.table import Table
from sessgnn.data.readers.workbooks import read_workbook
from sessgnn.errors import SessgnnError

__all__ = ["Table", "files_at", "format_of", "read_frame", "read_table"]

_FORMAT_OF: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
}
_READERS = {
    "table": read_delimited,
    "parquet": read_parquet,
    "jsonl": read_json_lines,
    "workbook": read_workbook,
    "lines": read_lines,
    "pickles": read_pickle,
}


def format_of(file: File) -> Format:
    name = PurePath(file.name.lower())
    return _FORMAT_OF.get(
        PurePath(name.stem if name.suffix in DECOMPRESSORS else name).suffix, "table"
    )


def read_table(paths: Sequence[Path], options: ReadOptions, may_be_empty: bool = False) -> Table:
    """Those files, one after another."""
    files = with_members(paths)
    tables = [
        _READERS[format_of(file) if options.format == "auto" else options.format](file, options)
        for file in files
    ]
    table = joined(tables, files)
    if len(table.row_number) == 0 and not may_be_empty:
        raise SessgnnError(f"{table.label} has a header but no rows. Export it again.")
    return expand_prefix_lists(table)
