"""Logs as shops export them give the clean log's result, or a refusal that names the cause."""

import gzip
import os
import pickle
import shutil
import uuid
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import sessgnn
from sessgnn.cli import main
from sessgnn.data import LogFile, cache
from sessgnn.data.readers import files
from sessgnn.errors import SessgnnError
from tests.helpers import error_of, read

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
TS, VISIT, SKU = pl.col("ts"), pl.col("visit"), pl.col("sku")
ROW = pl.int_range(pl.len())


def shop(seed=0):
    """120 sessions, six a day, with real repeated clicks among them."""
    rng = np.random.default_rng(seed)
    number = np.repeat(np.arange(120), rng.integers(2, 7, 120))
    second = (
        1_709_600_000
        + 14_400 * number
        + 37 * (np.arange(len(number)) - number.searchsorted(number))
    )
    visit = "v" + pl.Series(number).cast(pl.String)
    return pl.DataFrame(
        {"visit": visit, "sku": 1000 + rng.integers(12, size=len(number)), "ts": second}
    ).with_columns(pl.from_epoch(TS))


CLEAN = shop()
NUMBER = VISIT.str.extract(r"(\d+)").cast(pl.Int64)


def fingerprint(log, **options):
    return LogFile(**options).load(log).fingerprint


def with_session(log, name, clicks, step):
    extra = pl.DataFrame({"visit": name, "sku": 1000 + np.arange(clicks) % 12})
    extra = extra.with_columns(ts=log["ts"].min() + pl.duration(seconds=1 + ROW * step))
    return pl.concat([log, extra], how="diagonal_relaxed").sort("ts", maintain_order=True)


def with_odd(log, text):
    odd = log[50].with_columns(ts=pl.lit(text))
    return pl.concat([log[:50], odd, log[50:]], how="vertical_relaxed")


HABITS = {
    "doubled": lambda log: log[np.repeat(np.arange(log.height), 2)],
    "exported twice": lambda log: pl.concat([log, log[100:200]]),
    "visit numbers": lambda log: log.with_columns(user_id=NUMBER % 40, visit=NUMBER // 40),
    "a login": lambda log: log.with_columns(
        user_id=pl.when(ROW.over("visit") > 0).then(pl.lit("u")).otherwise("anon-" + VISIT)
    ),
    "a bot": lambda log: with_session(log, "crawler", 900, 1),
    "session 0 for none": lambda log: with_session(log, "0", 100, 15_000),
    **{
        f"session {name}": lambda log, name=name: with_session(log, name, 9, 5000)
        for name in ("NULL", "\\N", "(not set)", "-")
    },
    "date and hhmmss": lambda log: log.with_columns(
        date=TS.dt.strftime("%Y%m%d"), time=TS.dt.strftime("%H%M%S").cast(pl.Int64)
    ).drop("ts"),
    "date and a full time": lambda log: (
        log.with_columns(date=TS.dt.date())
        .rename({"ts": "hit_at"})
        .sample(fraction=1, shuffle=True, seed=0)
    ),
    "dwell time": lambda log: log.rename({"ts": "event_date"}).with_columns(time=ROW * 7919 % 300),
    "year, month, day": lambda log: (
        log.with_columns(Year=TS.dt.year(), Month=TS.dt.month(), Day=TS.dt.day(), time=TS.dt.time())
        .drop("ts")
        .sort("sku")
    ),
    "a Mac workbook's time of day": lambda log: log.with_columns(
        date=TS.dt.date(), time=TS.dt.strftime("1904-01-01 %T")
    ).drop("ts"),
    "serial days": lambda log: log.with_columns(TS.dt.epoch("s") / 86_400 + 25_569),
    "a load time": lambda log: log.rename({"ts": "event_time"}).with_columns(
        timestamp=pl.datetime(2024, 4, 2, 3, 4, 5)
    ),
    "fired twice": lambda log: pl.concat(
        [log, log.with_columns(TS + pl.duration(milliseconds=30))]
    ),
    "a device and a user": lambda log: log.rename({"visit": "anonymous_id"}).with_columns(
        user_id=pl.when(ROW < 9).then(1)
    ),
    "guests": lambda log: with_session(log, "0", 150, 700).rename({"visit": "customer_id"}),
    "a web server's times": lambda log: log.with_columns(TS.dt.strftime("%d/%b/%Y:%T +0000")),
    "newest first": lambda log: log.reverse(),
    "an order's id": lambda log: log.with_columns(order=pl.when(ROW % 9 == 0).then(9000 - ROW)),
    "mixed epochs": lambda log: log.with_columns(
        TS.dt.epoch("s") * pl.when(ROW % 4 == 0).then(1000).otherwise(1)
    ),
    **{
        f"a time of {text}": lambda log, text=text: with_odd(log, text)
        for text in ("2099-01-01 00:00:00", "0", "-")
    },
    "an epoch of 0": lambda log: with_odd(log.with_columns(TS.dt.epoch("s")), 0),
    "float ids": lambda log: log.with_columns(SKU.cast(pl.Float64).cast(pl.String)),
    "decimal ids": lambda log: log.with_columns(SKU.cast(pl.Decimal(38, 9))),
    "padded ids": lambda log: log.with_columns(
        SKU.cast(pl.String) + pl.when(ROW % 2 == 0).then(pl.lit(" ")).otherwise(pl.lit(""))
    ),
}


def prepared(*options):
    shutil.rmtree("out", ignore_errors=True)
    main(["prepare", "data=file", *options, "hydra.run.dir=out"])
    stats = read(Path("out/stats.json"))
    kept = pl.read_parquet("out/clicks.parquet").height
    assert stats["rows"] == kept + sum(stats["dropped"].values())
    return stats["fingerprint"]


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_changes_nothing(habit):
    log = HABITS[habit](CLEAN)
    log.write_csv("log.csv")
    log.write_parquet("log.parquet")
    found = sessgnn.fit(log, "pop", overrides=["baselines=none"]).metrics["data"]["fingerprint"]
    assert prepared("data.path=log.csv") == found == fingerprint(CLEAN)
    assert LogFile(path="log.parquet").load().fingerprint == found


STAGES = [
    ["a bot"],
    ["session NULL", "session -"],
    ["a login", "visit numbers"],
    ["an order's id"],
    ["float ids", "decimal ids", "padded ids"],
    [
        "date and hhmmss",
        "dwell time",
        "mixed epochs",
        "a time of -",
        "a time of 2099-01-01 00:00:00",
    ],
    ["doubled", "exported twice"],
    ["newest first"],
]


def in_parts(log):
    for part, rows in enumerate(log.iter_slices(log.height // 3)):
        Path("log").mkdir(exist_ok=True)
        rows.write_csv(f"log/day-{part + 8}.csv")
    return "log"


def joined_by_hand(log):
    Path("log.csv").write_text(log[:99].write_csv() + log[99:].write_csv())
    return "log.csv"


def zipped(log):
    with zipfile.ZipFile("log.zip", "w") as archive:
        archive.writestr("export/log.tsv", log.write_csv(separator="\t"))
        archive.writestr("__MACOSX/export/._log.tsv", b"\0\5")
    return "log.zip"


def as_workbook(log):
    with xlsxwriter.Workbook("log.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Exported by hand")
        book.add_worksheet("Clicks").write(0, 0, "Clicks in March")
        log.write_excel(book, "Clicks", position=(2, 1))
    return "log.xlsx"


def as_spark_writes_it(log):
    for part, rows in enumerate(log.iter_slices(200)):
        Path(f"log.parquet/batch={part}").mkdir(parents=True)
        rows.write_parquet(f"log.parquet/batch={part}/part-0.snappy.parquet")
    log.clear().write_parquet("log.parquet/batch=0/part-1.snappy.parquet")
    Path("log.parquet/_SUCCESS").touch()
    Path("log.parquet/batch=0/.part-0.snappy.parquet.crc").write_bytes(b"crc\0")
    return "log.parquet"


FORMS = [in_parts, joined_by_hand, zipped, as_workbook, as_spark_writes_it]


@settings(max_examples=80)
@given(
    seed=st.integers(0, 9),
    habits=st.tuples(*(st.sampled_from([None, *stage]) for stage in STAGES)),
    save=st.sampled_from(FORMS),
)
def test_nor_does_any_mix_of_them(seed, habits, save):
    log = shop(seed)
    for habit in filter(None, habits):
        if habit == "visit numbers":  # The bot and the placeholders have no number.
            renumbered = (NUMBER // 40).cast(pl.String)
            log = log.with_columns(
                user_id=(NUMBER % 40).fill_null(99), visit=renumbered.fill_null(VISIT)
            )
        else:
            log = HABITS[habit](log)
    for folder in ("log", "log.parquet"):
        shutil.rmtree(folder, ignore_errors=True)
    assert LogFile(path=save(log), cache=False).load().fingerprint == fingerprint(shop(seed))


@pytest.mark.parametrize("save", FORMS)
def test_each_form_through_the_command_and_fit(save):
    path = save(CLEAN)
    found = sessgnn.fit(path, "pop").metrics["data"]["fingerprint"]
    assert prepared(f"data.path={path}") == found == fingerprint(CLEAN)


def test_a_pattern_a_list_and_parts_that_differ():
    in_parts(CLEAN)
    paths = sorted(Path("log").iterdir(), key=lambda path: int(path.stem[4:]))
    second = pl.read_csv(paths[1]).select("ts", SKU.cast(pl.Float64).alias("SKU"), "visit")
    second.write_csv(paths[1], separator=";")
    assert prepared("data.path=log/day-*.csv") == fingerprint(CLEAN)
    assert prepared(f"data.path=[{','.join(map(str, paths))}]") == fingerprint(CLEAN)
    assert sessgnn.fit(paths, "pop").metrics["data"]["fingerprint"] == fingerprint(CLEAN)
    second.with_columns(pl.col("SKU").shift()).write_csv(paths[1])
    assert f"Blank item: {paths[1]}, line 2" in LogFile(path="log").load().report.lines()
    second.drop("visit").write_csv(paths[1])
    assert "day-9.csv has no column 'visit'" in error_of("prepare", "data=file", "data.path=log")


@pytest.mark.parametrize(
    ("habit", "check", "reason"),
    [
        ("doubled", "duplicate", "duplicate"),
        ("a bot", "bot", "bot"),
        ("session NULL", "placeholder", "placeholder_session"),
        ("a time of 2099-01-01 00:00:00", "odd_time", "odd_time"),
        ("visit numbers", "shared_id", None),
        ("float ids", "id_spelling", None),
    ],
)
def test_what_is_mended_is_counted_and_can_be_switched_off(habit, check, reason):
    log = HABITS[habit](CLEAN)
    if reason:
        assert LogFile().load(log).report.dropped == {reason: log.height - CLEAN.height}
    assert fingerprint(log, keep=[check], test_days=0) != fingerprint(CLEAN, test_days=0)


def test_prepare_shows_the_whole_report(capsys):
    with_session(CLEAN, "crawler", 900, 1).with_columns(event=pl.lit("view")).write_csv("log.csv")
    prepared("data.path=log.csv")
    shown = capsys.readouterr().out
    for line in (
        "Period: 2024-03-05 00:53:20",
        "Not a person",
        "Longest: 'crawler' (900",
        "view 1,3",
        "0 duplicated",
    ):
        assert line in shown


@pytest.mark.parametrize(
    "times", [TS.dt.date(), TS.dt.truncate("1m"), TS.first().over("visit"), None]
)
def test_with_coarse_times_or_none_a_repeated_row_is_a_click(times):
    log = HABITS["doubled"](CLEAN.drop("ts") if times is None else CLEAN.with_columns(times))
    assert LogFile(test_days=0).load(log).clicks.height == log.height


def test_nothing_right_is_lost():
    long = CLEAN.with_columns(visit=ROW // 300)
    other_event = pl.concat([CLEAN.with_columns(event=pl.lit(name)) for name in ("view", "cart")])
    for log in (long, other_event, CLEAN.with_columns(sku=pl.lit("NA"))):
        assert LogFile(test_days=0).load(log).report.dropped == {}
    papers = LogFile(procedure="papers", test_days=0)
    assert papers.load(HABITS["doubled"](HABITS["a bot"](CLEAN))).report.dropped == {}


def test_a_file_that_runs_backwards_with_only_dates():
    dated = CLEAN.with_columns(TS.dt.date())
    assert fingerprint(dated.reverse()) == fingerprint(dated)
    assert fingerprint(dated.sort("ts", descending=True, maintain_order=True)) == fingerprint(dated)
    hashed = dated.with_columns(VISIT.hash()).reverse()
    with pytest.raises(SessgnnError, match=r"data\.newest_first=true"):
        fingerprint(hashed)
    assert fingerprint(hashed, newest_first=True) == fingerprint(dated)


def test_a_column_named_order_orders_clicks_only_if_it_numbers_them():
    dated = CLEAN.with_columns(TS.dt.date())
    shuffled = dated.with_columns(order=ROW.over("visit")).sort(NUMBER, "sku")
    assert fingerprint(shuffled) == fingerprint(dated)
    assert fingerprint(dated.with_columns(order=9000 - ROW // 2)) == fingerprint(dated)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (CLEAN.drop("ts").with_columns(time=ROW * 7919 % 300), "looks like a duration"),
        (CLEAN.select("visit", "sku", date=TS.dt.date(), time=ROW % 300), "unclear what 'time'"),
        (CLEAN.with_columns(TS.first().over("visit"), hit_time=TS), "far more different"),
        (CLEAN.with_columns(TS.dt.strftime("%y-%m-%d %T")), "year first"),
        (
            CLEAN.with_columns(visit=NUMBER % 20),
            "start again each day",
        ),
        (CLEAN.with_columns(visit=pl.when(ROW < 99).then(VISIT)), "blank in most rows"),
        (CLEAN.with_columns(sku=pl.lit("4.00638E+12")), "have lost digits"),
        (
            CLEAN.with_columns(ts=pl.when(ROW % 9 == 3).then(pl.lit("?")).otherwise(TS.cast(str))),
            "row 4: .*max_odd_times=1",
        ),
    ],
)
def test_what_is_truly_ambiguous_is_refused(log, cause):
    with pytest.raises(SessgnnError, match=cause):
        fingerprint(log)


def test_the_advice_on_times_works():
    assert fingerprint(HABITS["mixed epochs"](CLEAN), time_unit="ms") == fingerprint(CLEAN)
    late = with_odd(CLEAN, "2099-01-01 00:00:00")
    assert fingerprint(late, test_days=2) == fingerprint(CLEAN, test_days=2)
    assert any(
        "such as '2099" in note and "row 51" in note for note in LogFile().load(late).report.notes
    )
    assert LogFile(max_odd_times=1).load(late[:60]).report.dropped == {"odd_time": 1}


@pytest.mark.parametrize("dtype", ["Float64", "Int64", "object", "category", "mixed"])
def test_pandas_ids(dtype):
    frame = pd.DataFrame(CLEAN.to_dict(as_series=False)).astype({"sku": float})
    if dtype == "mixed":
        frame["sku"] = [[sku, int(sku), str(int(sku))][i % 3] for i, sku in enumerate(frame["sku"])]
    assert fingerprint(frame.astype({"sku": dtype.replace("mixed", "object")})) == fingerprint(
        CLEAN
    )


def test_in_a_mixed_column_ids_stay_as_typed_and_bytes_become_text():
    ids, key = ["7.0", "7", "007", "a.0"], uuid.UUID(int=2**127 + 5)
    for cells, expected in (
        (ids, ids),
        ([key.bytes] * 2, [str(key)] * 2),
        ([b"a", b"b"], ["a", "b"]),
    ):
        log = LogFile().load(pl.DataFrame({"session": key.bytes, "item": cells}))
        assert log.clicks["item"].to_list() == expected


def test_a_model_that_learned_float_ids_still_works_on_that_file():
    HABITS["float ids"](CLEAN).drop("ts").write_csv("log.csv")
    old = sessgnn.fit("log.csv", "sr", keep=["id_spelling"])
    old.save("model")
    assert "1001.0" in old.item_ids
    main(["evaluate", "model", "data=file", "data.path=log.csv", "hydra.run.dir=out"])
    assert read(Path("out/metrics.json"))["test"] == old.metrics["test"]
    for model in (old, sessgnn.fit("log.csv", "sr")):
        answers = [model.recommend([item]) for item in ("1001", "1001.0", 1001, 1001.0)]
        assert all(answer == answers[0] and not answer.fallback for answer in answers)


@pytest.mark.parametrize("apart", [1, 300])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_two_stray_quotes_never_swallow_rows(apart, separator):
    titles = ["plain"] * CLEAN.height
    titles[10], titles[10 + apart] = '"Best seller', 'monitor 27"'
    CLEAN.with_columns(title=pl.Series(titles)).write_csv(
        "log.csv", separator=separator, quote_style="never"
    )
    assert "line 12: a quote" in error_of("prepare", "data=file", "data.path=log.csv")
    text = pl.lit("Big, red, round, cheap\nand in stock")
    CLEAN.with_columns(title=text).write_csv("log.csv", separator=separator)
    assert prepared("data.path=log.csv") == fingerprint(CLEAN)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickles_of_numpy_integers(protocol):
    sessions = [[np.int64(1), np.int32(2)], np.array([3, 400], ">u2"), list(np.arange(2))]
    Path("a.pkl").write_bytes(pickle.dumps(sessions, protocol))
    log = LogFile(path="a.pkl", format="pickles", test_days=0).load()
    assert log.clicks["item"].to_list() == ["1", "2", "3", "400", "0", "1"]
    Path("a.pkl").write_bytes(pickle.dumps([np.array([os.getcwd], object)], protocol))
    with pytest.raises(SessgnnError, match="not whole numbers"):
        LogFile(path="a.pkl", format="pickles").load()


@pytest.mark.parametrize(
    "path",
    [
        "clicks (1).csv",
        "données.csv",
        "~/c.csv",
        "dt=2024/c.parquet",
        r"\\srv\c.csv",
        "a,b's.csv",
        "2024",
    ],
)
def test_paths_and_names_are_taken_as_typed(path, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    file, log = Path(path).expanduser(), CLEAN.rename({"sku": "page 2 (model)"})
    file.parent.mkdir(exist_ok=True)
    log.write_parquet(file) if file.suffix == ".parquet" else log.write_csv(file)
    options = ["data=file", f"data.path={path}", "data.item_col=page 2 (model)", "model=pop"]
    main(["train", *options, "hydra.run.dir=2024_03_05"])
    main(["train", "-m", *options, "hydra.sweep.dir=1e3 (new)"])
    found = [read(Path(run, "metrics.json")) for run in ("2024_03_05", "1e3 (new)/0")]
    found.append(sessgnn.train(*options).metrics)
    assert {metrics["data"]["fingerprint"] for metrics in found} == {fingerprint(CLEAN)}


def test_quotes_escapes_and_a_sweeps_commas_work_as_hydra_says():
    for name in ("a (1).csv", "é.csv"):
        CLEAN.write_csv(name)
    for typed in ("'a (1).csv'", r"a\ \(1\).csv", "[a (1).csv]"):
        assert prepared(f"data.path={typed}") == fingerprint(CLEAN)
    main(
        ["train", "-m", "data=file", "data.path=a (1).csv,é.csv", "model=pop", "hydra.sweep.dir=s"]
    )
    assert sessgnn.load_results("s")["config.data.path"].to_list() == ["a (1).csv", "é.csv"]


def test_a_misspelt_event_is_refused():
    CLEAN.with_columns(
        event=pl.when(ROW % 5 > 0).then(pl.lit("view")).otherwise(pl.lit("purchase"))
    ).write_csv("log.csv")
    message = error_of("prepare", "data=file", "data.path=log.csv", "data.events=[view,purchse]")
    assert "no event 'purchse'" in message and "purchase" in message
    with pytest.raises(SessgnnError, match="purchse"):
        sessgnn.fit("log.csv", "pop", events=["view", "purchse"])


def test_an_archive_too_large_for_memory_is_refused_before_it_is_read_whole(monkeypatch):
    monkeypatch.setattr(files, "memory_limit", lambda: 3 << 20)
    Path("a.csv.gz").write_bytes(gzip.compress(b"a" * (40 << 20))[:-99])
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"a" * (2 << 20))
    shutil.copy("a.zip", "a.xlsx")
    for name in ("a.csv.gz", "a.zip", "a.xlsx"):
        assert "with this much memory" in error_of("prepare", "data=file", f"data.path={name}")


def test_the_cache_keeps_only_what_was_used_last(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    CLEAN.write_csv("log.csv")
    Path("cache").mkdir()
    CLEAN.write_parquet("cache/mine.parquet")
    made, prepare = [], LogFile._prepare
    monkeypatch.setattr(LogFile, "_prepare", lambda s, r: made.append(s.test_days) or prepare(s, r))
    for days in (1, 2, 1, 3, 1, 2):
        LogFile(path="log.csv", test_days=days, cache_dir="cache").load()
    assert made == [1, 2, 3, 2]
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    LogFile(path="log.csv", cache_dir="cache").load()
    assert list(Path("cache").iterdir()) == [Path("cache/mine.parquet")]
