import io
import zipfile

import fastexcel
import polars as pl

from sessgnn.data.columns import HEADER_ROWS, count_known
from sessgnn.data.options import ReadOptions
from sessgnn.data.readers.files import File, check_size, read_bytes
from sessgnn.data.readers.table import Table, numbered
from sessgnn.errors import SessgnnError


def read_workbook(file: File, options: ReadOptions) -> Table:
    """The one sheet that looks like a log, with every cell as text."""
    raw = read_bytes(file)
    try:
        if zipfile.is_zipfile(packed := io.BytesIO(raw)):
            check_size(file, sum(part.file_size for part in zipfile.ZipFile(packed).infolist()))
        book = fastexcel.read_excel(raw)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise SessgnnError(f"{file} is not a whole workbook ({cause}). Save it again.") from None
    tables = [_table(f"{file}, sheet {n}", s, options) for n, s in sheets.items() if s.height]
    if not tables:
        raise SessgnnError(f"{file} is empty. Export it again.")
    most = max(count_known(table.names, options) for table in tables)
    first, *others = (table for table in tables if count_known(table.names, options) == most)
    if others and most:
        raise SessgnnError(
            f"{first.label} and {others[0].label} both look like the log. Save each sheet that "
            "belongs to it as a file of its own."
        )
    return first


def _table(label: str, sheet: pl.DataFrame, options: ReadOptions) -> Table:
    head = [[(cell or "").strip() for cell in row] for row in sheet.head(HEADER_ROWS).rows()]
    names = max(head, key=lambda row: (count_known(row, options), sum(map(bool, row))))
    skip = 0 if options.columns else head.index(names) + 1
    rows, names = sheet[skip:], (options.columns or names)[: sheet.width]
    return Table(label, names, rows.to_series, numbered(rows.height, skip + 1), "row")
