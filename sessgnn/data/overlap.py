"""Keeps the sessions of training out of a given validation or test file."""

import polars as pl

from sessgnn.data.known_sessions import KnownSessions, Openings
from sessgnn.data.report import Report
from sessgnn.data.sessions import Sessions
from sessgnn.errors import SessgnnError


def without_fitted(given: Sessions, fitted: Sessions, name: str, report: Report) -> pl.DataFrame:
    """The clicks of ``given``, less those of sessions that ``fitted`` has too. Without times,
    that takes the same id and the same items, as short sessions often coincide."""
    if given.clicks.is_empty() or fitted.clicks.is_empty():
        return given.clicks
    if given.real_times and fitted.real_times:
        catalogue = fitted.clicks["item"].unique().cast(pl.String).to_list()
        is_known = KnownSessions.of(fitted.clicks).rows_in(given.clicks, catalogue)
    else:
        copies = _whole(given).join(_whole(fitted), on=["session", "item"], how="semi")
        is_known = given.clicks["number"].is_in(copies["number"].implode())
    if is_known.all():
        raise SessgnnError(
            f"Every session of the {name} file is also in training or validation, so it would "
            "measure only memory. Give a file of later sessions."
        )
    rest = report.keep(given.clicks, ~is_known, "session_in_training")
    Openings.of(fitted.clicks).refuse_repeats(rest)
    return rest


def _whole(sessions: Sessions) -> pl.DataFrame:
    clicks = sessions.clicks.select("number", *sessions.as_text())
    return clicks.group_by("number").agg(pl.first("session"), pl.col("item").str.join("\0"))
