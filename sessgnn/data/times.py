"""Reads a column of times, however it is spelled."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from sessgnn.data.options import ReadOptions
from sessgnn.errors import SessgnnError

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "spreadsheet": 86_400e6}
_SPREADSHEET_DAYS_TO_1970 = 25_569
# Seconds since 1970 from 1973 to 2100: no number fits two units.
_EPOCH_RANGE = (1e8, 4.1e9)
_EARLIEST_TICK = -70 * 365 * 86_400 * 10**6

_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_ZONES = ["", "%#z", " UTC"]


def _with_clocks(*dates: str) -> list[str]:
    return [
        *(
            f"{date}{gap}{clock}{zone}"
            for date in dates
            for gap in (" ", "T", ", ")
            for clock in _CLOCKS
            for zone in _ZONES
        ),
        *dates,
    ]


_ONE_READING = _with_clocks(
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d-%B-%y",
    "%B %d, %Y",
    "%B %d %Y",
)
_DAY_FIRST = _with_clocks("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y")
_MONTH_FIRST = _with_clocks("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y")
_DIGITS_ONLY = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


@dataclass(frozen=True)
class Times:
    """``tick`` puts clicks in order. It is in microseconds since 1970 (UTC) if ``real``; numbers
    of no known unit give only an order."""

    tick: pl.Series
    real: bool
    reading: str


def moment(tick: int) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(microseconds=int(tick)):%Y-%m-%d %H:%M:%S}"


def read_times(values: pl.Series, options: ReadOptions, where: Callable[[int], str]) -> Times:
    """``values`` has no blanks; ``where`` names a row for an error."""
    if values.dtype in (pl.Datetime, pl.Date):
        return Times(values.dt.epoch("us"), True, "dates")
    text = (
        values if values.dtype.is_numeric() and not options.time_format else values.cast(pl.String)
    )
    if options.time_format:
        parsed, _ = _parse(text, [options.time_format])
        _require(parsed.is_not_null(), text, where, f"it does not fit {options.time_format}")
        return Times(parsed, True, "dates")

    if as_numbers(text.head(1)).has_nulls():
        return _read_dates(text, options, where)
    numbers = as_numbers(text)
    _require(numbers.is_not_null(), text, where, "the first is a number and this is not")
    return _read_numbers(numbers, options, where)


def as_numbers(values: pl.Series) -> pl.Series:
    """Whole numbers if they all are, so that none is rounded. Null where there is no number."""
    if values.dtype == pl.String:
        if not (whole := values.cast(pl.Int64, strict=False)).has_nulls():
            return whole
        values = values.str.replace(",", ".", literal=True)
    if values.dtype.is_integer():
        return values.cast(pl.Int64, strict=False)
    numbers = values.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _read_numbers(numbers: pl.Series, options: ReadOptions, where: Callable[[int], str]) -> Times:
    sample = numbers.gather_every(len(numbers) // 1000 + 1).sort()
    typical = sample[len(sample) // 2]
    unit: str | None = options.time_unit
    if unit is None:
        digits = _DIGITS_ONLY.get(len(str(typical))) if str(typical)[:2] in ("19", "20") else None
        if digits and not (parsed := _parse(numbers.cast(pl.String), [digits])[0]).has_nulls():
            return Times(parsed, True, f"dates like {typical}")
        for candidate in ("s", "ms", "us", "ns"):
            low, high = (bound * 1e6 / _MICROSECONDS[candidate] for bound in _EPOCH_RANGE)
            if low <= typical <= high:
                unit, fits = candidate, numbers.is_between(int(low), int(high))
                _require(fits, numbers, where, f"the others are in {unit} since 1970")
    if unit is None:
        return Times(numbers.rank("dense").cast(pl.Int64), False, "numbers of no known unit")

    largest = int(min(1e17 / _MICROSECONDS[unit], 9e18))
    _require(numbers.is_between(-largest, largest), numbers, where, f"it is too large for {unit}")
    if unit == "spreadsheet":  # Days, as floats that are good to about a millisecond.
        tick = ((numbers - _SPREADSHEET_DAYS_TO_1970) * 86_400e3).round() * 1000
    elif unit == "ns":
        tick = numbers // 1000
    else:
        tick = numbers * int(_MICROSECONDS[unit])
    return Times(
        tick.round().cast(pl.Int64),
        True,
        f"epoch {unit}" if unit != "spreadsheet" else "spreadsheet days",
    )


def _read_dates(text: pl.Series, options: ReadOptions, where: Callable[[int], str]) -> Times:
    orders = {True: _DAY_FIRST, False: _MONTH_FIRST}
    first, used = _parse(text, _ONE_READING + orders[options.day_first is not False])
    if options.day_first is None and (first.has_nulls() or set(used) & set(_DAY_FIRST)):
        second, _ = _parse(text, _ONE_READING + _MONTH_FIRST)
        if not first.has_nulls() and not second.has_nulls() and (first != second).any():
            row = (first != second).arg_true()[0]
            raise SessgnnError(
                f"{where(row)}: {text[row]!r} can be read day first or month first. "
                "Set data.day_first=true or data.day_first=false."
            )
        first = min(first, second, key=pl.Series.null_count)
    _require(first.is_not_null(), text, where, "it is no date that fits the others")
    return Times(first, True, "dates")


def _parse(text: pl.Series, formats: list[str]) -> tuple[pl.Series, list[str]]:
    """Microseconds, null where no format fits, and the formats used. One file may mix several."""

    def attempt(values: pl.Series, format: str) -> pl.Series:
        try:
            dates = values.str.to_datetime(format, time_unit="us", strict=False, cache=False)
        except pl.exceptions.PolarsError as error:
            raise SessgnnError(f"Bad option 'data.time_format={format}': {error}") from None
        # %Y takes "24" as the year 24, which is left for %y.
        ticks = dates.dt.epoch("us")
        return ticks.set((ticks < _EARLIEST_TICK).fill_null(False), None)

    ticks = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    used: list[str] = []
    while ticks.has_nulls():
        rows = ticks.is_null().arg_true()
        fitting = (
            f for f in formats if f not in used and not attempt(text[rows[:1]], f).has_nulls()
        )
        if (format := next(fitting, None)) is None:
            break
        ticks = ticks.scatter(rows, attempt(text[rows], format)) if used else attempt(text, format)
        used.append(format)
    return ticks, used


def _require(
    readable: pl.Series, values: pl.Series, where: Callable[[int], str], cause: str
) -> None:
    if not readable.all():
        row = (~readable).arg_true()[0]
        raise SessgnnError(
            f"{where(row)}: cannot read the time {str(values[row])[:60]!r}: {cause}. "
            "Correct it, or set data.time_format, data.time_unit or data.time_col."
        )
