from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sessgnn.errors import SessgnnError

Column = str | Literal[False] | None
"""A column's name; None looks for a usual name, and False uses no such column."""

TimeUnit = Literal["s", "ms", "us", "ns", "spreadsheet"]
Format = Literal["auto", "table", "parquet", "jsonl", "workbook", "lines", "pickles"]
Check = Literal[
    "repeated_header", "placeholder", "id_spelling", "odd_time", "duplicate", "shared_id", "bot"
]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How a file becomes sessions. ``conf/data/file.yaml`` explains each entry."""

    format: Format = "auto"
    encoding: str = "utf-8"
    separator: Annotated[str, Field(pattern=r"^[\x01-\x7f]$")] | None = None
    columns: list[str] | None = None
    session_col: Column = None
    user_col: Column = None
    item_col: str | None = None
    time_col: Column = None
    order_col: Column = None
    event_col: Column = None
    events: list[str | int] | None = None
    time_unit: TimeUnit | None = None
    time_format: str | None = None
    day_first: bool | None = None
    newest_first: bool | None = None
    session_gap_minutes: PositiveFloat = 30
    keep: list[Check] | None = None
    max_odd_times: Annotated[float, Field(ge=0, le=1)] = 0.01

    @property
    def event_names(self) -> list[str] | None:
        return sorted({str(event).lower() for event in self.events}) if self.events else None

    def keeping(self, *checks: Check) -> Self:
        return replace(self, keep=[*(self.keep or ()), *checks])

    def mends(self, check: Check) -> bool:
        return check not in (self.keep or ())


@dataclass(frozen=True, kw_only=True)
class FeatureOptions:
    """What a model gets beside ids, and what it predicts."""

    items_path: str | None = None
    item_features: list[str] | None = None
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    click_features: list[Literal["event", "gap"]] | None = None
    target_events: list[str | int] | Literal["all"] | None = None

    @property
    def needs_events(self) -> bool:
        return "event" in (self.click_features or ()) or isinstance(self.target_events, list)


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """How sessions are filtered and split."""

    procedure: Literal["strict", "papers"] = "strict"
    min_item_count: PositiveInt = 1
    min_session_length: Annotated[int, Field(ge=2)] = 2
    test_days: NonNegativeFloat | None = None
    train_share: Annotated[float, Field(gt=0, le=1)] = 1
    drop_unknown_test_items: bool | None = None
    windows: Annotated[int, Field(ge=1, le=10_000)] = 1
    window: NonNegativeInt | None = None

    def __post_init__(self) -> None:
        if (self.window is None and self.windows > 1) or (self.window or 0) >= self.windows:
            raise SessgnnError(
                f"With data.windows={self.windows}, data.window must be from 0 to "
                f"{self.windows - 1}. Sweep them all with -m 'data.window=range({self.windows})'."
            )
