from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sessgnn.data.readers.files import check_rows
from sessgnn.data.readers.table import Table, numbered
from sessgnn.errors import SessgnnError


def read_parquet(path: Path) -> Table:
    def fetch(query: Any) -> Any:
        try:
            return query(pl.scan_parquet(path, glob=False))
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
        return pl.Series(
            values.astype(str).astype(object).where(values.notna(), None).tolist(), dtype=pl.String
        )

    return Table("The frame", list(map(str, frame.columns)), column, numbered(len(frame)), "row")
