from dataclasses import dataclass

import numpy as np
import polars as pl

from sessgnn.data.arranging import Arrangement
from sessgnn.data.options import ReadOptions
from sessgnn.data.report import Report
from sessgnn.data.times import moment
from sessgnn.errors import SessgnnError

_SECOND = 10**6
_MINUTE = 60 * _SECOND
_MIN_EVIDENCE = 10
_BOT_CLICKS, _BOT_FACTOR = 200, 40
_SESSIONS_TO_LIST = 3


@dataclass(frozen=True)
class SessionChecks:
    """Checks on the rows ``clicks``, once they are ``arranged``."""

    label: str
    clicks: pl.DataFrame
    arranged: Arrangement
    real_times: bool
    options: ReadOptions
    report: Report

    def users_of_shared_ids(self) -> pl.Series | None:
        """Where session ids are only a user's visit numbers, each row's user to tell them apart by.

        A login changes a session's user once. A shared id has three users, or two in turns.
        """
        if "login" not in self.clicks.columns or not self.options.mends("shared_id"):
            return None
        login, arranged = self.clicks["login"], self.arranged
        is_known = login.is_not_null().to_numpy()[arranged.rows]
        user, number = login.hash().to_numpy()[arranged.rows[is_known]], arranged.number[is_known]
        opens = np.ones(len(user), bool)
        opens[1:] = (user[1:] != user[:-1]) | (number[1:] != number[:-1])
        turns = pl.DataFrame({"number": number[opens], "user": user[opens]})
        turns = turns.filter(np.bincount(number[opens])[number[opens]] > 2)
        counts = turns.group_by("number").agg(users=pl.n_unique("user"), turns=pl.len())
        shared = counts.filter((pl.col("users") > 2) | (pl.col("turns") > 3))["number"].to_numpy()
        if len(shared) == 0:
            return None
        self.report.notes.append(f"{len(shared):,} session ids have several users, and are split")
        if 2 * arranged.lengths[shared].sum() > len(login):  # Then no id is a session's own.
            return login
        is_shared = self.clicks["session"].is_in(arranged.ids.gather(shared).implode())
        return pl.select(
            pl.when(is_shared).then(login.fill_null("")).otherwise(pl.lit(""))
        ).to_series()

    def is_newest_first(self) -> bool:
        """Whether the file runs backwards, so that its ties do too."""
        arranged = self.arranged
        if self.options.newest_first is not None:
            return self.options.newest_first
        follows = arranged.number[1:] == arranged.number[:-1]
        is_later = follows & ~arranged.is_tied[1:]
        if is_later.sum() >= 0.2 * follows.sum():
            rows, number = arranged.rows[~arranged.is_tied], arranged.number[~arranged.is_tied]
            return _nearly_all((rows[1:] < rows[:-1])[number[1:] == number[:-1]])
        if arranged.tick is None:
            return False
        # Times are too coarse to order a session, so only the order of the sessions can tell.
        first_rows, start = arranged.rows[arranged.starts], arranged.tick[arranged.starts]
        is_later = start[1:] > start[:-1]
        if not _nearly_all((first_rows[1:] < first_rows[:-1])[is_later], 1):
            return False
        counter = arranged.ids.str.extract(r"(\d+)\D*$").cast(pl.Float64).to_numpy()
        steps = np.diff(counter)[~is_later]
        if _nearly_all(steps < 0) or _nearly_all(steps > 0):
            return _nearly_all(steps < 0)
        raise SessgnnError(
            f"{self.label} has its newest rows first, and its times are too coarse to say whether "
            "each session's clicks run backwards too. Set data.newest_first=true if they do, else "
            "data.newest_first=false."
        )

    def refuse_durations(self, name: str) -> None:
        """Numbers of no unit by which most sessions last a large part of the log are no clock."""
        spans, tick = self.arranged.spans[self.arranged.lengths > 1], self.arranged.tick
        if tick is not None and len(spans) >= 20 and np.median(spans) > 0.2 * np.ptp(tick):
            raise SessgnnError(
                f"{self.label}: {name} looks like a duration or a step, and not like the time of "
                "each click. Set data.time_col=false to use the order of the rows, with "
                "data.order_col if it orders a session's clicks; or name it in data.time_col."
            )

    def duplicates(self) -> np.ndarray:
        """Marks each click whose item and event its session already has at that time, or, as a
        habit, within a second. With
        times coarser than a second that is a real click, unless a column numbers the clicks."""
        arranged, tick = self.arranged, self.arranged.tick
        is_copy = np.zeros(len(arranged.rows), bool)
        is_fine = self.real_times and tick is not None and bool((tick % _MINUTE).any())
        is_close = arranged.is_tied.copy()
        if is_fine and tick is not None and "order" not in self.clicks.columns:
            is_close[1:] |= np.diff(tick) < _SECOND
            is_close[arranged.starts] = False
        if not (is_fine or "order" in self.clicks.columns) or not is_close.any():
            return is_copy
        close = np.flatnonzero(is_close | np.roll(is_close, -1))
        same = self.clicks.select(role for role in ("item", "event") if role in self.clicks.columns)
        same = same[arranged.rows[close]].with_columns(run=(~is_close[close]).cumsum())
        is_copy[close] = (
            ~same.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        )
        if (is_copy & ~arranged.is_tied).mean() < 0.1:  # A few are a person's double clicks.
            is_copy &= arranged.is_tied
        # A time or a number that a session's different items share is no one click's.
        steps = len(is_copy) - len(arranged.lengths) - is_copy.sum()
        return is_copy & ((arranged.is_tied & ~is_copy).sum() <= 0.8 * steps * is_fine)

    def bots(self) -> np.ndarray:
        """Marks each session that is far longer than the log's long ones, or that never ends."""
        lengths, spans = self.arranged.lengths, self.arranged.spans
        real = lengths > 1
        if not real.any():
            return real
        long, lasting = (np.quantile(x[real], 0.9, method="lower") for x in (lengths, spans))
        is_bot = lengths > max(_BOT_CLICKS, _BOT_FACTOR * long)
        if self.real_times and self.arranged.tick is not None:  # An id that stands for "no id".
            endless = max(np.ptp(self.arranged.tick) // 2, 100 * lasting)
            is_bot |= (lengths > 5 * long) & (spans > endless)
        if is_bot.any():
            self.report.notes.append(
                f"Not a person, as 9 in 10 sessions have at most {long:,} clicks: "
                f"{self._longest(np.flatnonzero(is_bot))}. data.keep=[bot] keeps such sessions"
            )
        return is_bot

    def record_facts(self, is_copy: np.ndarray) -> None:
        tick, lengths = self.arranged.tick, self.arranged.lengths
        if self.real_times and tick is not None:
            self.report.facts.append(f"Period: {moment(tick.min())} to {moment(tick.max())} UTC")
        longest = self._longest(np.flatnonzero(lengths >= np.sort(lengths)[-_SESSIONS_TO_LIST:][0]))
        ties = (self.arranged.is_tied & ~is_copy).sum()
        self.report.facts += [
            f"{len(lengths):,} sessions, of median length {np.median(lengths):g}",
            f"Longest: {longest}",
            f"{is_copy.sum():,} duplicated rows, {ties:,} other ties",
        ]

    def _longest(self, sessions: np.ndarray) -> str:
        lengths, ids = self.arranged.lengths, self.arranged.ids
        shown = sessions[np.argsort(-lengths[sessions], kind="stable")[:_SESSIONS_TO_LIST]]
        return ", ".join(f"{ids[int(at)][:40]!r} ({lengths[at]:,} clicks)" for at in shown)


def _nearly_all(flags: np.ndarray, at_least: int = _MIN_EVIDENCE) -> bool:
    return len(flags) >= at_least and bool(flags.mean() > 0.9)
