import polars as pl


def never_a_formula(column: str) -> pl.Expr:
    """A leading apostrophe makes a spreadsheet take a cell as text.

    Write the file with ``quote_style="non_numeric"``, or a spreadsheet that splits at ";" could
    start a formula inside a cell.
    """
    cells = pl.col(column)
    risky = cells.str.contains(r"^\s*[=+\-@]|^[\t\r\n]") & ~cells.str.contains(r"^-\d+$")
    return pl.when(risky).then("'" + cells).otherwise(cells).alias(column)
