"""Writes recommendations for many sessions to a file, a batch at a time."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from sessgnn.errors import SessgnnError
from sessgnn.files import refuse_existing, staged
from sessgnn.recommender.recommender import Recommendation
from sessgnn.spreadsheets import never_a_formula

SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")


def check_output(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise SessgnnError(f"{path}: the output's name must end in one of {', '.join(SUFFIXES)}.")
    refuse_existing(path, overwrite)


def write_recommendations(
    path: Path, batches: Iterable[tuple[list[str], list[Recommendation]]], terms: Sequence[str] = ()
) -> None:
    """One row for each session and rank. ``batches`` pairs session ids with their answers, whose
    explanations' ``terms`` get a column each."""
    with staged(path) as draft, TemporaryDirectory(dir=draft.parent) as scratch:
        parts: list[Path] = []
        for sessions, answers in batches:
            parts.append(Path(scratch, f"{len(parts)}.arrow"))
            _rows(sessions, answers, terms).write_ipc(parts[-1])
        rows, suffix = pl.scan_ipc(parts, glob=False), path.suffix.lower()
        if suffix == ".parquet":
            rows.sink_parquet(draft)
        elif suffix == ".jsonl":
            rows.sink_ndjson(draft)
        else:
            as_text = rows.with_columns(never_a_formula("session"), never_a_formula("item"))
            separator = "," if suffix == ".csv" else "\t"
            as_text.sink_csv(
                draft, separator=separator, float_precision=4, quote_style="non_numeric"
            )


def _rows(sessions: list[str], answers: list[Recommendation], terms: Sequence[str]) -> pl.DataFrame:
    counts = [len(answer.items) for answer in answers]
    per_session = pl.DataFrame(
        {"session": sessions, "rank": counts, "fallback": [answer.fallback for answer in answers]}
    )
    return (
        per_session.with_columns(rank=pl.int_ranges(1, pl.col("rank") + 1))
        .explode("rank")
        .select(
            "session",
            "rank",
            item=pl.Series([item for answer in answers for item in answer.items], dtype=pl.String),
            score=pl.Series([s for answer in answers for s in answer.scores], dtype=pl.Float64),
            fallback="fallback",
            **{f"from_{name}": _term(answers, name) for name in terms},
        )
    )


def _term(answers: list[Recommendation], name: str) -> pl.Series:
    explained = (answer.explanation or [{}] * len(answer.items) for answer in answers)
    return pl.Series([terms.get(name) for items in explained for terms in items], dtype=pl.Float64)
