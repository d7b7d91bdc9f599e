from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sessgnn.data.options import ReadOptions
from sessgnn.data.readers.files import DECOMPRESSORS, File, check_rows, read_bytes
from sessgnn.data.readers.table import Table, numbered
from sessgnn.errors import SessgnnError


def read_parquet(path: File, options: ReadOptions) -> Table:
    is_plain = isinstance(path, Path) and path.suffix.lower() not in DECOMPRESSORS
    source: Any = path if is_plain else read_bytes(path)

    def fetch(query: Any) -> Any:
        try:
            return query(pl.scan_parquet(source, glob=False, hive_partitioning=False))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise SessgnnError(
                f"{path} is not a whole Parquet file ({error}). Copy it again."
            ) from None

    names = fetch(lambda scan: scan.collect_schema().names())
    rows = fetch(lambda scan: scan.select(pl.len()).collect().item())
    check_rows(path, rows)

    def column(index: int) -> pl.Series:
        return fetch(lambda scan: scan.select(pl.nth(index)).collect().to_series())

    return Table(str(path), names, column, numbered(rows), "row")


def read_frame(frame: Any) -> Table:
    """From a polars or pandas frame."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame) and not hasattr(frame, "iloc"):
        raise SessgnnError(
            f"Expected a pandas or polars frame or a path, not {type(frame).__name__}."
        )
    if len(frame) == 0:
        raise SessgnnError("The frame has no rows.")
    check_rows("The frame", len(frame))

    def column(index: int) -> pl.Series:
        if isinstance(frame, pl.DataFrame):
            return frame[:, index]
        # Not pl.from_pandas, which needs pyarrow for text.
        values = frame.iloc[:, index]
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
            return pl.Series(values.to_numpy(), nan_to_null=True)
        cells = values.astype(object).where(values.notna(), None).tolist()
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {bytes}:
            return pl.Series(cells, dtype=pl.Binary)
        if kinds and kinds <= {list, tuple, np.ndarray}:
            return pl.Series([None if cell is None else list(cell) for cell in cells], strict=False)
        return pl.Series(cells if kinds == {str} else map(_as_text, cells), dtype=pl.String)

    return Table("The frame", list(map(str, frame.columns)), column, numbered(len(frame)), "row")


def _as_text(cell: Any) -> str | None:
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return None if cell is None else str(int(cell) if is_whole else cell)
