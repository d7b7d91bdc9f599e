"""A table to sessions: picks the columns, drops blank rows, and puts clicks in order."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from sessgnn.data.columns import find_columns, plain_name
from sessgnn.data.options import ReadOptions
from sessgnn.data.readers import Table, read_table
from sessgnn.data.report import Report
from sessgnn.data.times import as_numbers, read_times
from sessgnn.errors import SessgnnError

_LINES_TO_LIST = 5


@dataclass(frozen=True)
class Sessions:
    """Clicks in order, each session's adjacent, and sessions in the order in which they start.

    Attributes:
        clicks: ``number``, which counts the sessions; ``item``, as a category; and ``tick``, which
            without times is the session's number. No text, so that filters move little memory.
        ids: The id of each session, by number.
        real_times: ``tick`` is in microseconds since 1970.
    """

    clicks: pl.DataFrame
    ids: pl.Series
    real_times: bool

    def as_text(self) -> list[pl.Expr]:
        """Selects ``session`` and ``item`` from ``clicks``, or from any of its rows."""
        return [pl.lit(self.ids).gather("number").alias("session"), pl.col("item").cast(pl.String)]


def read_sessions(path: Path, options: ReadOptions) -> tuple[pl.DataFrame, Report]:
    """A file's sessions, with no filter or split: an id in ``session``, and a list in ``item``."""
    report = Report()
    sessions = to_sessions(read_table(path, options), options, report)
    items = sessions.clicks.group_by("number", maintain_order=True).agg(
        pl.col("item").cast(pl.String)
    )
    return items.select("item", session=sessions.ids), report


def to_sessions(table: Table, options: ReadOptions, report: Report) -> Sessions:
    if table.own_names:
        options = ReadOptions()
    indices = find_columns(table.label, table.names, options)
    if not options.events:
        indices.pop("event", None)
    clicks = pl.DataFrame({role: cells_of(table, role, index) for role, index in indices.items()})
    clicks = clicks.with_columns(row=table.row_number)
    report.rows += clicks.height
    report.notes.append(f"{table.label}: {clicks.height:,} rows")
    readings = {role: repr(table.names[index]) for role, index in indices.items()}

    clicks = _drop_blanks(_keep_events(clicks, table, options, report), table, report)
    rows, real_times = clicks["row"], False
    if "time" in indices:
        times = read_times(clicks["time"], options, lambda row: table.where(rows[row]))
        clicks, real_times = clicks.with_columns(time=times.tick), times.real
        readings["time"] += f" ({times.reading})"
    if "order" in indices:
        order = as_numbers(clicks["order"])
        if order.has_nulls():
            raise SessgnnError(
                f"{table.where(rows.filter(order.is_null())[0])}: {readings['order']} should hold "
                "numbers that order the clicks. Correct it, or set data.order_col."
            )
        clicks = clicks.with_columns(order=order)
    if "session" not in indices:
        if not real_times:
            raise SessgnnError(
                f"{table.label} has users but no sessions, and cutting them at a pause needs real "
                "times. Set data.time_col or data.time_unit; or, to take each user as one "
                f"session, set data.session_col to {readings['user']}."
            )
        readings["user"] += f" (a new session after {options.session_gap_minutes:g} minutes)"

    if not table.own_names:
        readings.setdefault("time", "none, so the order of the rows")
        report.notes.append("Columns: " + ", ".join(f"{k} = {v}" for k, v in readings.items()))
    return Sessions(*_arrange(clicks, options.session_gap_minutes, report), real_times)


def cells_of(table: Table, role: str, index: int) -> pl.Series:
    """A column with null for blanks, and with ids as text."""
    cells, name = table.column(index), table.names[index]
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise SessgnnError(f"{table.label}: {name!r} holds {cells.dtype}, which is no {role}.")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if role == "time":
        cells = _with_date(table, cells)
    if role not in ("time", "order"):
        if cells.dtype.is_float():  # What pandas makes of whole numbers with a gap among them.
            exact = 2 ** (53 if cells.dtype == pl.Float64 else 24)
            if ((cells != cells.round()) | (cells.abs() >= exact)).any():
                raise SessgnnError(f"{table.label}: {name!r} has ids as floats. Load it as text.")
            cells = cells.cast(pl.Int64)
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String and (blank := cells == "").any():
        return cells.set(blank.fill_null(False), None)
    return cells


def _with_date(table: Table, times: pl.Series) -> pl.Series:
    """Joins a time of day to the column ``date``."""
    names = [plain_name(name) for name in table.names]
    first = times.drop_nulls().head(1).cast(pl.String)
    if "date" in names and first.str.contains(r"^\d?\d:\d\d").any():
        return table.column(names.index("date")).cast(pl.String) + " " + times.cast(pl.String)
    return times


def _keep_events(
    clicks: pl.DataFrame, table: Table, options: ReadOptions, report: Report
) -> pl.DataFrame:
    if not options.events:
        return clicks
    wanted = clicks["event"].str.to_lowercase().is_in([str(e).lower() for e in options.events])
    if not wanted.any():
        present = ", ".join(clicks["event"].drop_nulls().unique().sort().head(20))
        raise SessgnnError(f"{table.label} has no event in data.events. Choose from: {present}.")
    return report.keep(clicks, wanted.fill_null(True), "other_event")


def _drop_blanks(clicks: pl.DataFrame, table: Table, report: Report) -> pl.DataFrame:
    roles = [role for role in clicks.columns if role != "row"]
    if any(clicks[role].has_nulls() for role in roles):
        clicks = report.keep(clicks, pl.any_horizontal(pl.col(roles).is_not_null()), "empty_row")
    for role in roles:
        if clicks[role].null_count() == clicks.height:
            raise SessgnnError(
                f"{table.label}: no row has its {role} filled in. Check data.{role}_col."
            )
        if clicks[role].has_nulls():
            lines = clicks.filter(pl.col(role).is_null())["row"].unique(maintain_order=True)
            listed = ", ".join(map(str, lines.head(_LINES_TO_LIST)))
            more = (
                f" and {len(lines) - _LINES_TO_LIST:,} more" if len(lines) > _LINES_TO_LIST else ""
            )
            report.notes.append(f"Blank {role}: {table.where(listed)}{more}")
            clicks = report.keep(clicks, pl.col(role).is_not_null(), f"blank_{role}")
    return clicks


def _arrange(
    clicks: pl.DataFrame, gap_minutes: float, report: Report
) -> tuple[pl.DataFrame, pl.Series]:
    """Sorts whole numbers in NumPy, which is far faster than sorting the frame."""
    keys = [role for role in ("time", "order") if role in clicks.columns]
    owners = [role for role in ("user", "session") if role in clicks.columns]
    owner = clicks[owners[0]] if len(owners) == 1 else clicks["user"] + "/" + clicks["session"]
    # Its first row codes an owner: quick to find, and sorting by it keeps nearby rows nearby.
    rows = owner.to_frame("owner").with_row_index()
    code = rows.select(pl.col("index").first().over("owner")).to_series().to_numpy()

    # Stable throughout, so that ties keep the order of the file.
    if keys[1:] or (keys and not clicks[keys[0]].is_sorted()):
        by_time = clicks.select(pl.arg_sort_by(keys, maintain_order=True)).to_series().to_numpy()
        order, opens = _group(code[by_time])
        order = by_time[order]
    else:
        order, opens = _group(code)
    first_of_owner = opens.copy()
    tick = clicks["time"].to_numpy()[order] if "time" in keys else None
    if tick is not None:
        pause = np.diff(tick)
        if "session" not in owners:
            opens[1:] |= pause > gap_minutes * 60e6
        tied = ~opens[1:] & (pause == 0)
        if "order" in keys:
            tied &= np.diff(clicks["order"].to_numpy()[order]) == 0
        report.tied += int(tied.sum())

    starts = np.flatnonzero(opens)
    oldest_first = order[starts].argsort()
    if tick is not None:
        oldest_first = oldest_first[tick[starts][oldest_first].argsort(kind="stable")]
    ids = owner.gather(order[starts][oldest_first])
    if "session" not in owners:
        visit = np.arange(len(starts))
        visit -= np.maximum.accumulate(np.where(first_of_owner[starts], visit, 0))
        ids = ids + "/" + pl.Series(visit[oldest_first] + 1).cast(pl.String)

    lengths = np.diff(starts, append=len(order))[oldest_first]
    number = np.repeat(np.arange(len(starts), dtype=np.uint32), lengths)
    moved = np.repeat(starts[oldest_first] - lengths.cumsum() + lengths, lengths)
    moved += np.arange(len(order))
    arranged = {
        "number": number,
        "item": clicks["item"].cast(pl.Categorical).gather(order[moved]),
        "tick": number.astype(np.int64) if tick is None else tick[moved],
    }
    return pl.DataFrame(arranged), ids


def _group(code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that brings equal codes together, and where each group opens in it."""
    packed = code.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(code), dtype=np.uint32)
    packed.sort()
    order = packed.astype(np.uint32)
    packed >>= 32
    return order, np.concatenate([[True], packed[1:] != packed[:-1]])
