from dataclasses import dataclass

import numpy as np
import polars as pl

from sessgnn.data.ids import without_decimals
from sessgnn.data.options import ReadOptions
from sessgnn.data.readers import Table
from sessgnn.data.report import Report
from sessgnn.data.times import DAY, AmbiguousDate, Times, as_numbers, read_times, sample_of
from sessgnn.errors import SessgnnError

# What databases and analytics tools write for no value. NA or "-" can be a real item.
_NO_ITEM = ("null", "\\N", "(not set)", "undefined")
_NO_OWNER = (*_NO_ITEM, "-", "na", "n/a", "#n/a", "nan", "NaN", "none", "unknown", "anonymous")
_ID_ROLES = ("session", "user", "login", "item")
_EVENTS_TO_LIST = 20


@dataclass(frozen=True)
class RowChecks:
    """Each takes and gives the rows of ``table``: a column for each role, and their ``row``
    numbers. ``names`` has the table's name for each role."""

    table: Table
    names: dict[str, str]
    options: ReadOptions
    report: Report

    def without_headers(self, clicks: pl.DataFrame) -> pl.DataFrame:
        """Files that were joined by hand have one each."""
        if self.table.own_names or not self.options.mends("repeated_header"):
            return clicks
        is_header = pl.repeat(True, clicks.height, eager=True)
        for role in (role for role in ("item", "session", "user") if role in clicks.columns):
            name = self.names[role]
            is_header &= ((clicks[role] == name) | (clicks[role] == f"\ufeff{name}")).fill_null(
                False
            )
            if not is_header.any():
                return clicks
        return self.report.keep(clicks, ~is_header, "repeated_header")

    def with_plain_ids(self, clicks: pl.DataFrame) -> pl.DataFrame:
        for role in (role for role in _ID_ROLES if role in clicks.columns):
            if self.options.mends("placeholder"):
                clicks = self._without_placeholders(clicks, role)
            ids = clicks[role]
            if self.options.mends("id_spelling") and (plain := without_decimals(ids)) is not ids:
                clicks = clicks.with_columns(plain)
                if ids.count():
                    self.report.notes.append(f"Read {self.names[role]!r} as whole numbers")
            if role != "login":
                self._refuse_rounded(clicks, role)
        return clicks

    def of_events(self, clicks: pl.DataFrame, needs_all: bool) -> pl.DataFrame:
        """With ``needs_all``, each of ``data.events`` must occur, so that no misspelling passes."""
        if "event" not in clicks.columns:
            return clicks
        counts = clicks["event"].drop_nulls().value_counts().sort("count", "event", descending=True)
        listed = ", ".join(f"{name[:40]} {n:,}" for name, n in counts.head(_EVENTS_TO_LIST).rows())
        self.report.facts.append(f"Event types in {self.names['event']!r}: {listed}")
        if not self.options.events:
            return clicks
        wanted = self.options.event_names or []
        spelled = without_decimals(counts["event"]).str.to_lowercase()
        absent = [event for event in wanted if event not in spelled]
        if absent and (needs_all or absent == wanted):
            raise SessgnnError(
                f"{self.table.label} has no event {absent[0]!r} for data.events. It has: {listed}."
            )
        kept = clicks["event"].is_in(counts["event"].filter(spelled.is_in(wanted)).implode())
        return self.report.keep(clicks, kept.fill_null(True), "other_event")

    def without_blanks(self, clicks: pl.DataFrame, optional: list[str]) -> pl.DataFrame:
        roles = [role for role in clicks.columns if role not in ("row", *optional)]
        if any(clicks[role].has_nulls() for role in roles):
            filled = pl.any_horizontal(pl.col(roles).is_not_null())
            clicks = self.report.keep(clicks, filled, "empty_row")
        for role in roles:
            if clicks[role].null_count() == clicks.height:
                raise SessgnnError(
                    f"{self.table.label}: no row has its {role} filled in. Check data.{role}_col."
                )
            is_guessed = role in ("session", "user") and not getattr(self.options, f"{role}_col")
            if is_guessed and 2 * clicks[role].null_count() > clicks.height:
                raise SessgnnError(
                    f"{self.table.label}: {self.names[role]!r} is blank in most rows. Set "
                    f"data.{role}_col to a filled column, or to this one to drop those rows."
                )
            clicks = self._drop(clicks, clicks[role].is_null(), f"blank_{role}", f"Blank {role}")
        return clicks

    def with_times(self, clicks: pl.DataFrame) -> tuple[pl.DataFrame, Times]:
        """With ``time`` as ticks, and without the few rows whose time cannot be right."""
        try:
            times = read_times(clicks["time"], self.options)
        except AmbiguousDate as error:
            raise SessgnnError(f"{self.table.where(clicks['row'][error.row])}: {error}") from None
        is_odd = times.tick.is_null()
        if times.real and self.options.mends("odd_time") and not is_odd.all():
            is_odd |= ~times.tick.is_between(*_plausible(times.tick)).fill_null(True)
        if not is_odd.any():
            return clicks.with_columns(time=times.tick), times
        first = is_odd.arg_true()[0]
        text, count = repr(str(clicks["time"][first])[:60]), int(is_odd.sum())
        if count > self.options.max_odd_times * clicks.height or is_odd.all():
            fault, cure = f"the time {text} is far from the others", "data.keep=[odd_time]"
            if times.tick[first] is None:
                fault, cure = (
                    f"cannot read the time {text}",
                    "data.time_col, time_format or time_unit",
                )
            raise SessgnnError(
                f"{self.table.where(clicks['row'][first])}: {fault}; {count:,} of "
                f"{clicks.height:,} times are odd. Correct them, or set {cure}."
                + " To go on without those rows, set data.max_odd_times=1."
                * (not is_odd.all())
            )
        clicks = clicks.with_columns(time=times.tick)
        return self._drop(clicks, is_odd, "odd_time", f"Odd time, such as {text}"), times

    def with_order(self, clicks: pl.DataFrame, is_doubtful: bool) -> pl.DataFrame:
        """One that ``is_doubtful`` may be an order's id, unless it numbers a session's clicks."""
        numbered = clicks.with_columns(order=as_numbers(clicks["order"]))
        is_numeric = not numbered["order"].has_nulls()
        if is_doubtful:
            click = [role for role in (*_ID_ROLES[:3], "order") if role in clicks.columns]
            if is_numeric and numbered.n_unique(click) == numbered.n_unique([*click, "item"]):
                return numbered
            name = self.names["order"]
            self.report.notes.append(
                f"{name!r} is not unique in each session, so it orders nothing"
            )
            return clicks.drop("order")
        if not is_numeric:
            row = clicks["row"].filter(numbered["order"].is_null())[0]
            raise SessgnnError(
                f"{self.table.where(row)}: {self.names['order']!r} should hold numbers that order "
                "the clicks. Correct it, or set data.order_col."
            )
        return numbered

    def _without_placeholders(self, clicks: pl.DataFrame, role: str) -> pl.DataFrame:
        words = _NO_ITEM if role == "item" else _NO_OWNER
        spellings = [form for word in words for form in (word, word.upper(), word.title())]
        is_none = clicks[role].is_in(spellings).fill_null(False)
        if role in ("user", "login"):  # A guest, if it has far more rows than any one user would.
            for word in ("0", "-1"):
                count = (is_word := clicks[role].eq_missing(word)).sum()
                if (
                    count > 0.02 * clicks.height
                    and count * clicks[role].n_unique() > 20 * clicks.height
                ):
                    is_none |= is_word
        if not is_none.any():
            return clicks
        if role == "login":
            return clicks.with_columns(clicks[role].set(is_none, None))
        found = ", ".join(map(repr, clicks[role].filter(is_none).unique(maintain_order=True)))
        return self._drop(clicks, is_none, f"placeholder_{role}", f"No {role}, but {found}")

    def _refuse_rounded(self, clicks: pl.DataFrame, role: str) -> None:
        """A spreadsheet that writes 4.00638E+12 has lost the digits that tell ids apart."""
        sample = sample_of(clicks.select("row", role))
        rounded = sample.filter(pl.col(role).str.contains(r"^\d([.,]\d+)?[eE]\+\d\d$"))
        if rounded.height and self.options.mends("id_spelling"):
            row, text = rounded.row(0)
            raise SessgnnError(
                f"{self.table.where(row)}: {self.names[role]!r} has ids as floats, such as {text}, "
                "which have lost digits. Export it as text."
            )

    def _drop(self, clicks: pl.DataFrame, which: pl.Series, reason: str, note: str) -> pl.DataFrame:
        if not which.any():
            return clicks
        self.report.notes.append(f"{note}: {self.table.list_rows(clicks['row'].filter(which))}")
        return self.report.keep(clicks, ~which, reason)


def _plausible(tick: pl.Series) -> tuple[int, int]:
    """The earliest and the latest time that no long gap parts from the bulk of the log."""
    ticks, sample = tick.drop_nulls().to_numpy(), np.sort(sample_of(tick).to_numpy())
    if sample[len(sample) // 2] > 365 * DAY:  # However many rows have 1970 for "no time".
        sample = sample[sample > DAY]
    edge = len(sample) // 20
    low, high = int(sample[edge]), int(sample[-1 - edge])
    # Old rows do little harm, while one from the future would move the cut-off.
    longest_gaps = (max(3 * (high - low), 365 * DAY), max(high - low, 30 * DAY))
    reach = []
    for beyond, gap in zip(
        (low - ticks[ticks < low], ticks[ticks > high] - high), longest_gaps, strict=True
    ):
        beyond = np.sort(np.append(beyond, 0))
        reach.append(int(beyond[np.append(np.diff(beyond) > gap, True).argmax()]))
    return low - reach[0], high + reach[1]
