"""A table to sessions: picks the columns, runs the checks, and puts clicks in order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from sessgnn.data.arranging import arrange
from sessgnn.data.cells import cells_of
from sessgnn.data.checks import RowChecks, SessionChecks
from sessgnn.data.columns import find_columns, plain_name
from sessgnn.data.ids import without_decimals
from sessgnn.data.options import ReadOptions
from sessgnn.data.readers import Table, files_at, read_table
from sessgnn.data.report import Report
from sessgnn.data.time_columns import find_times
from sessgnn.errors import SessgnnError


@dataclass(frozen=True)
class Sessions:
    """Clicks in order, each session's adjacent, and sessions in the order in which they start.

    Attributes:
        clicks: ``number``, which counts the sessions; ``item``, as a category; and ``tick``, which
            without times is the session's number. No text, so that filters move little memory.
            Perhaps also ``event``, and the columns that were asked to be carried along.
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
    """A file's sessions, with no filter or split: an id in ``session``, and lists in ``item``,
    and in ``event`` and ``time`` if it has those."""
    report, options = Report(), options.keeping("bot")
    sessions = to_sessions(read_table(files_at(path), options), options, report, False)
    lists = [pl.col("tick").cast(pl.Datetime("us")).alias("time")] * sessions.real_times
    lists += [pl.col("event").cast(pl.String)] * ("event" in sessions.clicks.columns)
    clicks = sessions.clicks.select("number", *sessions.as_text(), *lists)
    by_session = clicks.group_by("number", maintain_order=True)
    whole = by_session.agg(pl.exclude("session"), pl.first("session"))
    return whole.drop("number"), report


def to_sessions(
    table: Table,
    options: ReadOptions,
    report: Report,
    is_whole: bool,
    carried: Sequence[pl.Series] = (),
) -> Sessions:
    """``is_whole`` says that this is the log itself, in which every wanted event must occur."""
    if table.own_names:
        options = ReadOptions(keep=options.keep)
    clicks, time_name, real_times = _checked_rows(table, options, report, is_whole, carried)

    def arranged(rows: pl.DataFrame) -> SessionChecks:
        arrangement = arrange(rows, options.session_gap_minutes)
        return SessionChecks(table.label, rows, arrangement, real_times, options, report)

    with ThreadPoolExecutor(1) as pool:  # Each of the two leaves a core idle.
        items = pool.submit(clicks["item"].cast, pl.Categorical)
        checks = arranged(clicks)
    clicks = clicks.with_columns(items.result())
    checks = replace(checks, clicks=clicks)
    if (users := checks.users_of_shared_ids()) is not None:
        clicks = clicks.with_columns(user=users)
        checks = arranged(report.keep(clicks, pl.col("user").is_not_null(), "blank_user"))
    if time_name and not real_times and not options.time_col:
        checks.refuse_durations(time_name)
    if checks.is_newest_first():
        report.notes.append("The newest rows are first, so the file is read backwards")
        checks = arranged(checks.clicks.reverse())

    arrangement, is_copy = checks.arranged, checks.duplicates()
    checks.record_facts(is_copy)
    is_copy &= options.mends("duplicate")
    report.tied += int((arrangement.is_tied & ~is_copy).sum()) if time_name else 0
    tick = arrangement.tick if time_name else arrangement.number.astype(np.int64)
    item = checks.clicks["item"].gather(arrangement.rows)
    clicks = pl.DataFrame({"number": arrangement.number, "item": item, "tick": tick})
    others = [pl.col(column.name) for column in carried]
    if "event" in checks.clicks.columns:
        event = checks.clicks["event"].fill_null("").str.to_lowercase()
        others.append(pl.lit(without_decimals(event).cast(pl.Categorical)).alias("event"))
    clicks = clicks.with_columns(checks.clicks.select(others)[arrangement.rows] if others else [])
    clicks = report.keep(clicks, pl.Series(~is_copy), "duplicate")
    if options.mends("bot") and (is_bot := checks.bots()).any():
        clicks = report.keep(clicks, pl.Series(~is_bot[clicks["number"].to_numpy()]), "bot")
    return Sessions(clicks, arrangement.ids, real_times)


def _checked_rows(
    table: Table, options: ReadOptions, report: Report, is_whole: bool, carried: Sequence[pl.Series]
) -> tuple[pl.DataFrame, str | None, bool]:
    """A column for each role. Also the name of the times' column, and whether they are real."""
    indices = find_columns(table.label, table.names, options)
    timing = find_times(table, indices.pop("time", None), indices.values(), options)
    names = {role: table.names[index] for role, index in indices.items()}
    has_doubtful_order = not options.order_col and plain_name(names.get("order", "")) == "order"
    optional = ["login", *["event"] * (not options.events), *["order"] * has_doubtful_order]
    optional += [column.name for column in carried]
    columns = (
        {"row": table.row_number}
        | {column.name: column for column in carried}
        | ({"time": timing.cells} if timing else {})
    )
    for role, index in indices.items():
        try:
            columns[role] = cells_of(table, role, index)
        except SessgnnError:
            if role not in optional:
                raise
    clicks, checks = pl.DataFrame(columns), RowChecks(table, names, options, report)
    report.rows += clicks.height
    report.notes.append(f"{table.label}: {clicks.height:,} rows")
    after_heading = len(report.notes)
    readings = {role: repr(name) for role, name in names.items() if role not in optional}

    clicks = checks.with_plain_ids(checks.without_headers(clicks))
    clicks, real_times = checks.without_blanks(checks.of_events(clicks, is_whole), optional), False
    readings["time"] = "none, so the order of the rows"
    if timing is not None:
        clicks, times = checks.with_times(clicks)
        readings["time"], real_times = f"{timing.name} ({times.reading})", times.real
    if "order" in clicks.columns:
        clicks = checks.with_order(clicks, has_doubtful_order)
        readings |= {"order": repr(names["order"])} if "order" in clicks.columns else {}
    if "session" not in indices:
        if not real_times:
            raise SessgnnError(
                f"{table.label} has users but no sessions, and cutting them at a pause needs real "
                "times. Set data.time_col or data.time_unit; or, to take each user as one "
                f"session, set data.session_col to {readings['user']}."
            )
        readings["user"] += f" (a new session after {options.session_gap_minutes:g} minutes)"
    if not table.own_names:
        listed = ", ".join(f"{role} = {reading}" for role, reading in readings.items())
        report.notes.insert(after_heading, f"Columns: {listed}")
    return clicks, None if timing is None else timing.name, real_times
