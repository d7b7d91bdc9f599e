"""Reads the features and the targets that the options of a user's log ask for."""

from dataclasses import replace
from typing import Any

import polars as pl

from sessgnn.data.cells import cells_of
from sessgnn.data.click_log import ClickLog
from sessgnn.data.columns import matching_columns
from sessgnn.data.ids import without_decimals
from sessgnn.data.item_features import MAX_TAGS, read_feature, split_kind
from sessgnn.data.options import FeatureOptions, ReadOptions
from sessgnn.data.readers import Table, files_at, read_table
from sessgnn.data.report import Report
from sessgnn.data.side import ITEM_COLUMN, SideInformation
from sessgnn.errors import SessgnnError


def feature_columns(table: Table, options: FeatureOptions, report: Report) -> list[pl.Series]:
    """Each is named after its option; its kind goes to the report."""
    columns = []
    for option in options.item_features or ():
        name = split_kind(option)[0]
        if name == "item":
            raise SessgnnError("data.item_features takes columns about an item, and not its id.")
        report.kinds[name], values = read_feature(table, option, report)
        columns.append(values.alias(ITEM_COLUMN + name))
    return columns


def with_side(log: ClickLog, options: FeatureOptions, reading: ReadOptions) -> ClickLog:
    report, items = log.report, None
    if options.items_path:
        items = _read_items(options, reading, report)
        clicked = log.clicks["item"].unique()
        listed = clicked.is_in(items["item"].implode()).sum()
        if not listed:
            raise SessgnnError(f"{options.items_path} has none of the log's item ids.")
        report.notes.append(
            f"{options.items_path}: {items.height:,} items, "
            f"with {listed:,} of the log's {len(clicked):,}"
        )
    if report.kinds:
        report.notes.append(
            "Item features: " + ", ".join(f"{n} ({k})" for n, k in report.kinds.items())
        )
    click_features = tuple(dict.fromkeys(options.click_features or ()))
    if "gap" in click_features and not log.has_times:
        raise SessgnnError("The click feature gap needs real times. Set data.time_col.")
    side = SideInformation(
        report.kinds, items, items is not None, options.text_model, click_features
    )
    return log.with_side(side, _target_events(log, options))


def _read_items(options: FeatureOptions, reading: ReadOptions, report: Report) -> pl.DataFrame:
    """Of an id's several rows, each feature's last filled one counts, and tags add up."""
    if not options.item_features:
        raise SessgnnError("data.items_path needs data.item_features, to say which columns to use.")
    usual = ReadOptions(encoding=reading.encoding)
    table = read_table(files_at(str(options.items_path)), usual)
    namings = (reading, usual, replace(usual, item_col="id"))
    found = next(filter(None, (matching_columns("item", table.names, n) for n in namings)), None)
    if found is None:
        raise SessgnnError(
            f"{table.label}: no item column found. Name it as in the log, or item_id."
        )
    ids = without_decimals(cells_of(table, "item", found[0])).alias("item")
    items = pl.DataFrame([ids, *feature_columns(table, options, report)]).drop_nulls("item")
    items = items.rename(lambda name: name.removeprefix(ITEM_COLUMN))
    if repeated := items.height - items["item"].n_unique():
        report.notes.append(f"{table.label}: {repeated:,} rows repeat an id, and are merged")
        merged: list[Any] = [
            pl.col(name).explode().drop_nulls().unique(maintain_order=True).head(MAX_TAGS)
            if kind == "tags"
            else pl.col(name).drop_nulls().last()
            for name, kind in report.kinds.items()
        ]
        items = items.group_by("item", maintain_order=True).agg(merged)
    return items


def _target_events(log: ClickLog, options: FeatureOptions) -> tuple[str, ...]:
    """A cart follows a view of the same item, so counting both as targets would flatter."""
    if "event" not in log.clicks.columns or options.target_events == "all":
        return ()
    fitted = log.clicks.filter(pl.col("split") != "test")["event"]
    counts = fitted.value_counts().sort("count", "event", descending=[True, False])
    if isinstance(options.target_events, list):
        targets = tuple(str(event).lower() for event in options.target_events)
        for absent in (event for event in targets if event not in counts["event"]):
            raise SessgnnError(
                f"Training has no event {absent!r} for data.target_events. It has: "
                f"{', '.join(counts['event'].head(20))}."
            )
        why = ""
    else:
        targets, why = (
            (counts["event"][0],),
            ", the commonest type; data.target_events picks others",
        )
    if log.clicks["event"].is_in(targets).all():
        return ()
    log.report.notes.append(f"Targets: events {' and '.join(map(repr, targets))}{why}")
    return targets
