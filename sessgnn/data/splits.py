"""Filters sessions and splits them by time."""

from dataclasses import replace

import numpy as np
import polars as pl

from sessgnn.data.options import SplitOptions
from sessgnn.data.overlap import without_fitted
from sessgnn.data.report import Report
from sessgnn.data.sessions import Sessions
from sessgnn.data.times import DAY, moment
from sessgnn.errors import SessgnnError

_DEFAULT_TEST_SHARE = 0.1


def split_sessions(
    train: Sessions,
    valid: Sessions | None,
    test: Sessions | None,
    options: SplitOptions,
    report: Report,
) -> dict[str, pl.DataFrame]:
    """The clicks of ``train``, ``valid`` and ``test``. Without a given test, it is cut by time."""
    if test is not None and options.test_days:
        raise SessgnnError("Give either a test file or data.test_days, not both.")
    if options.test_days and not train.real_times:
        raise SessgnnError(
            "data.test_days needs real times. Set data.time_col or data.time_unit; or leave it "
            "null, to test on the latest tenth of the sessions."
        )
    clicks, nothing = train.clicks, train.clicks.clear()
    if options.windows > 1:
        if test is not None or valid is not None:
            raise SessgnnError(
                "data.windows splits each period itself, so it takes only data.path."
            )
        clicks = _window(train, options, report)
    if options.procedure == "papers":
        # Before any filter, which could remove the click that dates a session.
        clicks = clicks.with_columns(end=pl.col("tick").last().over("number"))
        clicks = clicks.sort("end", maintain_order=True)
        clicks = _filter(_long_enough(clicks, options, report), options, report)
    # A cut through the training file would put test before a given validation.
    if test is not None or valid is not None or options.test_days == 0:
        tested = nothing if test is None else test.clicks
    else:
        cut = _cut_as_the_papers if options.procedure == "papers" else _cut_strictly
        clicks, tested = cut(clicks, train.real_times, options.test_days, report)
    if options.procedure == "strict":
        clicks = _filter(clicks, options, report)

    validated = nothing if valid is None else _long_enough(valid.clicks, options, report)
    if valid is not None:
        validated = without_fitted(replace(valid, clicks=validated), train, "validation", report)
    if test is not None:
        tested = without_fitted(test, train, "test", report)
        if valid is not None:
            tested = without_fitted(replace(test, clicks=tested), valid, "test", report)
    drops_unknown = options.drop_unknown_test_items
    if drops_unknown is None:
        drops_unknown = options.procedure == "papers"
    if drops_unknown and tested.height:
        known = pl.concat([clicks["item"], validated["item"]]).unique()
        tested = report.keep(
            tested, pl.col("item").is_in(known.implode()), "test_item_not_in_training"
        )
    tested = _long_enough(tested, options, report)
    if tested.is_empty() and (test is not None or options.test_days):
        raise SessgnnError(
            f"No test session is left ({_drops(report)}). Raise data.test_days, set it to 0 for no "
            "test, or check that the test file uses the same item ids."
        )
    return {"train": _latest_examples(clicks, options, report), "valid": validated, "test": tested}


def _window(sessions: Sessions, options: SplitOptions, report: Report) -> pl.DataFrame:
    """The sessions that start in the chosen period, up to its end."""
    if not sessions.real_times:
        raise SessgnnError("data.windows needs real times. Set data.time_col or data.time_unit.")
    clicks, index = sessions.clicks, options.window or 0
    tick = clicks["tick"].to_numpy()
    first, span = int(tick.min()), int(tick.max() - tick.min()) + 1
    start, stop = (first + span * edge // options.windows for edge in (index, index + 1))
    period = f"{moment(start)} to {moment(stop)} UTC"
    starts, lengths = _runs(clicks)
    inside = (np.repeat(tick[starts], lengths) >= start) & (tick < stop)
    if not inside.any():
        raise SessgnnError(f"No session starts in window {index}, {period}. Lower data.windows.")
    report.notes.append(f"Window {index} of 0 to {options.windows - 1}: {period}")
    return report.keep(clicks, pl.Series(inside), "outside_window")


def _cut_strictly(
    clicks: pl.DataFrame, real_times: bool, days: float | None, report: Report
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Test sessions start after the cut-off, and training keeps no click that is later."""
    tick = clicks["tick"].to_numpy()
    starts, lengths = _runs(clicks)
    cut_off = _cut_off(tick[starts], int(tick.max()), real_times, days, report)
    first_test_row = int(lengths[tick[starts] <= cut_off].sum())
    train = report.keep(clicks[:first_test_row], pl.col("tick") <= cut_off, "after_cut_off")
    if not days and 2 * (first_test_row - train.height) > clicks.height:
        raise SessgnnError(
            "Most sessions last until the end of the log, so the cut before the latest ones would "
            "drop most clicks. If session ids start again each day or in each file, make them "
            "unique, or set data.user_col; if sessions are truly that long, set data.test_days."
        )
    return train, clicks[first_test_row:]


def _cut_as_the_papers(
    clicks: pl.DataFrame, real_times: bool, days: float | None, report: Report
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A session's date is that of its end, and those dated exactly at the cut-off are dropped."""
    dates = clicks["end"].to_numpy()[_runs(clicks)[0]]
    cut_off = _cut_off(dates, int(dates.max()), real_times, days, report)
    clicks = report.keep(clicks, pl.col("end") != cut_off, "on_cut_off")
    return clicks.filter(pl.col("end") < cut_off), clicks.filter(pl.col("end") > cut_off)


def _cut_off(
    dates: np.ndarray, latest: int, real_times: bool, days: float | None, report: Report
) -> int:
    if days:
        cut_off = latest - round(days * DAY)
        if cut_off < dates.min():
            raise SessgnnError(
                f"data.test_days={days:g} leaves nothing to train on: the log spans "
                f"{(latest - dates.min()) / DAY:.1f} days. Lower it, or set it to null."
            )
    else:
        tested = int(len(dates) * _DEFAULT_TEST_SHARE)
        first_tested = int(np.sort(dates)[-tested])
        if first_tested == dates.min():
            report.notes.append("Test: none, as there are too few sessions or dates to split")
            return latest + 1
        cut_off = first_tested - 1
    if real_times:
        report.notes.append(f"Test: sessions after {moment(cut_off)} UTC")
    else:
        report.notes.append("Test: the last tenth of the sessions")
    return cut_off


def _filter(clicks: pl.DataFrame, options: SplitOptions, report: Report) -> pl.DataFrame:
    """Items are counted once, so a few may end below the minimum."""
    if options.min_item_count > 1 and clicks.height:
        item = clicks["item"].to_physical().to_numpy()
        common = pl.Series(np.bincount(item)[item] >= options.min_item_count)
        clicks = report.keep(clicks, common, "rare_item")
    clicks = _long_enough(clicks, options, report)
    if clicks.is_empty():
        raise SessgnnError(
            f"No training session is left ({_drops(report)}). Lower data.min_item_count "
            f"({options.min_item_count}), data.min_session_length ({options.min_session_length}) "
            "or data.test_days, or check data.session_col and data.session_gap_minutes."
        )
    return clicks


def _long_enough(clicks: pl.DataFrame, options: SplitOptions, report: Report) -> pl.DataFrame:
    _, lengths = _runs(clicks)
    wanted = pl.Series(np.repeat(lengths >= options.min_session_length, lengths))
    return report.keep(clicks, wanted, "short_session")


def _latest_examples(clicks: pl.DataFrame, options: SplitOptions, report: Report) -> pl.DataFrame:
    """As the papers make Yoochoose 1/64: the oldest session kept may lose its last clicks."""
    if options.train_share == 1:
        return clicks
    starts, lengths = _runs(clicks)
    examples = lengths - 1
    later = examples.sum() - examples.cumsum()
    room = max(int(examples.sum() * options.train_share), 1) - later
    position = np.arange(clicks.height) - np.repeat(starts, lengths)
    wanted = pl.Series(position < np.repeat(np.where(room > 0, room + 1, 0), lengths))
    return report.keep(clicks, wanted, "older_than_train_share")


def _runs(clicks: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each session's first row, and its length."""
    lengths = clicks["number"].rle().struct.field("len").to_numpy().astype(np.int64)
    return lengths.cumsum() - lengths, lengths


def _drops(report: Report) -> str:
    return "dropped: " + (", ".join(f"{k} {v:,}" for k, v in report.dropped.items()) or "nothing")
