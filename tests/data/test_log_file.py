import gzip
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessgnn.data import LogFile
from sessgnn.data.examples import MAX_HISTORY
from sessgnn.data.readers import files
from sessgnn.errors import SessgnnError
from tests.helpers import write_benchmark

T0, DAY = 1_700_000_000, 86_400
HEADER = ("session_id", "item_id", "timestamp")
ROWS = [
    ("s1", "C", T0 + 2),
    ("s1", "A", T0),
    ("s2", "C", T0 + 3 * DAY + 60),
    ("s1", "B", T0 + 1),
    ("s2", "A", T0 + 3 * DAY),
]
SPLIT = {"train": [["A", "B", "C"]], "test": [["A", "C"]]}


def as_csv(rows, header=HEADER, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [header, *rows])


CLEAN = as_csv(ROWS)


@pytest.fixture
def load(tmp_path):
    def load(content, name="clicks.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        log = LogFile(path=str(tmp_path / name), **options).load()
        assert log.report.rows == log.clicks.height + sum(log.report.dropped.values())
        return log

    return load


def splits(log):
    found = {}
    for (split, _), clicks in log.clicks.group_by("split", "session", maintain_order=True):
        found.setdefault(split, []).append(clicks["item"].to_list())
    return found


def spelled(format, hours=0):
    return lambda t: datetime.fromtimestamp(t, timezone(timedelta(hours=hours))).strftime(format)


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda t: t * 10**3,
        lambda t: t * 10**6,
        lambda t: t * 10**9,
        lambda t: f"{t}.000",
        lambda t: spelled("%Y-%m-%dT%H:%M:%S%z", hours=-5 * (t % 3))(t),
        lambda t: spelled("%Y-%m-%dT%H:%M:%S.%fZ" if t % 2 else "%Y-%m-%d %H:%M:%S")(t),
        spelled("%Y-%m-%d %H:%M:%S UTC"),
        spelled("%Y/%m/%d %H:%M:%S"),
        spelled("%d/%m/%Y %H:%M:%S"),
        spelled("%m/%d/%Y %I:%M:%S %p"),
        spelled("%m/%d/%y %H:%M:%S"),
        spelled("%d.%m.%Y %H:%M:%S"),
        spelled("%d %b %Y %H:%M:%S"),
        spelled("%Y%m%d%H%M%S"),
    ],
)
def test_every_spelling_of_time_gives_the_same_order_and_split(load, spell):
    log = load(as_csv([(s, item, spell(t)) for s, item, t in ROWS]), test_days=1)
    assert splits(log) == SPLIT
    assert log.clicks["time"][0].replace(tzinfo=UTC).timestamp() == T0


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff" + CLEAN, {}),
        (CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.rstrip(), {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (as_csv([(*row, "") for row in ROWS]), {}),
        (CLEAN.replace("\n", "\n\n,,\n  \n"), {}),
        ("Clicks, by item, for May\n\n" + CLEAN, {}),
        ("sep=;\n" + CLEAN.replace(",", ";"), {}),
        (as_csv(ROWS, ("Session ID", "ITEM_ID ", "TimeStamp")), {}),
        (as_csv([[f'"{cell}"' for cell in row] for row in ROWS]), {}),
        (as_csv([[f'"{cell}"' for cell in row] for row in ROWS], separator=", "), {}),
        (as_csv([(*row, '27" screen') for row in ROWS], (*HEADER, "title")), {}),
        (as_csv([row[::-1] for row in ROWS], HEADER[::-1]), {}),
        (as_csv(ROWS, ("a", "b", "c")), {"session_col": "A", "item_col": "b", "time_col": "c"}),
        (CLEAN.split("\n", 1)[1], {"columns": list(HEADER)}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (gzip.compress(CLEAN.encode(), mtime=0), {"name": "[a]*.CSV.gz"}),
        (
            "\n\n".join(json.dumps(dict(zip(HEADER, r, strict=True))) for r in ROWS),
            {"name": "a.jsonl"},
        ),
        (
            as_csv([(s, i, t / DAY + 25569) for s, i, t in ROWS], separator=";").replace(".", ","),
            {"time_unit": "spreadsheet"},
        ),
        (
            as_csv([(s, i, spelled("%F,%T")(t)) for s, i, t in ROWS], (*HEADER[:2], "Date,Time")),
            {},
        ),
        (
            as_csv([(s, i, spelled("%F")(t), t % 1000) for s, i, t in ROWS], (*HEADER, "step")),
            {},
        ),
    ],
)
def test_the_same_log_saved_another_way(load, content, options):
    log = load(content, test_days=1, **options)
    assert splits(log) == SPLIT
    assert log.fingerprint == load(CLEAN, test_days=1).fingerprint


def test_parquet_and_frames(tmp_path):
    frame = pl.DataFrame(ROWS, schema=HEADER, orient="row")
    dated = frame.with_columns(pl.from_epoch("timestamp").dt.replace_time_zone("UTC"))
    dated.write_parquet(tmp_path / "[a].parquet")
    source = LogFile(path=str(tmp_path / "[a].parquet"), test_days=1)
    assert splits(source.load()) == SPLIT
    plain = pd.DataFrame(ROWS, columns=HEADER)
    stamps = pd.to_datetime(plain["timestamp"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    for each in (
        frame,
        dated.lazy(),
        plain,
        plain.assign(timestamp=stamps).astype({"item_id": "category"}),
    ):
        assert splits(source.load(each)) == SPLIT


def test_ids_that_pandas_made_floats():
    log = LogFile().load(pd.DataFrame({"session": [1, 1, 1], "item": [7, None, 8]}))
    assert (splits(log), log.report.dropped) == ({"train": [["7", "8"]]}, {"blank_item": 1})
    with pytest.raises(SessgnnError, match="ids as floats"):
        LogFile().load(pd.DataFrame({"session": [1, 1], "item": [2.0**60, 1]}))


def test_ties_keep_the_order_of_the_file_and_are_reported(load):
    log = load(as_csv([("s", 9, T0), ("s", 2, T0), ("s", 5, T0), ("s", 1, T0 - 1)]))
    assert splits(log) == {"train": [["1", "9", "2", "5"]]}
    assert log.stats()["tied_share"] == 0.5


IDS = ["007", "7", "NA", "0", "9223372036854775809"]


def test_ids_stay_as_typed_and_a_blank_is_reported_by_line(load):
    rows = [("s", item, T0, '"two\nlines"' if item == "7" else "") for item in [*IDS, " "]]
    log = load("Title\n" + as_csv(rows, (*HEADER, "note")))
    assert splits(log) == {"train": [IDS]}
    assert log.stats()["dropped"] == {"blank_item": 1}
    assert any(line.endswith("clicks.csv, line 9") for line in log.report.lines())


def test_json_numbers_stay_exact(load):
    lines = [f'{{"session": 1, "item": {item}}}' for item in ('"007"', 7, '"NA"', 0, IDS[-1])]
    assert splits(load("\n".join(lines), "a.jsonl")) == {"train": [IDS]}


def test_users_are_cut_at_a_pause_and_events_are_filtered(load):
    minutes = [
        (0, "A", "view"),
        (5, "X", "buy"),
        (30, "B", "View"),
        (61, "C", "view"),
        (62, "D", "view"),
    ]
    rows = [(user, item, T0 + 60 * at, event) for at, item, event in minutes for user in "uv"]
    content = as_csv(rows, ("user", "item", "ts", "event"))
    log = load(content, events=["view"])
    assert splits(log) == {"train": [["A", "B"]] * 2 + [["C", "D"]] * 2}
    assert log.clicks["session"].unique(maintain_order=True).to_list() == [
        "u/1",
        "v/1",
        "u/2",
        "v/2",
    ]
    assert splits(load(content, session_gap_minutes=31)) == {"train": [list("AXBCD")] * 2}


def test_without_times_the_last_sessions_in_the_file_are_the_test(load):
    rows = [(30 - session, item) for item in "BA" for session in range(20)]
    log = load(as_csv(rows, HEADER[:2]))
    assert splits(log) == {"train": [["B", "A"]] * 18, "test": [["B", "A"]] * 2}
    assert log.clicks["session"][-1] == "11"


TEN_DAYS = [
    (f"d{day}", item, T0 + day * DAY + at) for day in range(9) for at, item in enumerate("AB")
]


def test_the_cut_off(load):
    across = [("x", "A", T0 + 8 * DAY), ("x", "B", T0 + 8 * DAY + 1), ("x", "A", T0 + 9 * DAY)]
    last = [("y", item, T0 + 9 * DAY + 10 + at) for at, item in enumerate(["A", "new", "B"])]
    log = load(as_csv(TEN_DAYS + across + last), test_days=1)
    assert splits(log) == {"train": [["A", "B"]] * 10, "test": [["A", "new", "B"]]}
    assert log.report.dropped == {"after_cut_off": 1}


CLICKS = st.lists(st.tuples(st.integers(0, 8), st.sampled_from("ABCDEF"), st.integers(0, DAY - 1)))


@given(before=CLICKS, after=CLICKS, other_after=CLICKS)
def test_nothing_after_the_cut_off_shapes_training(before, after, other_after):
    def training(later):
        rows = TEN_DAYS + [(s, item, T0 + 8 * DAY + at) for s, item, at in before]
        rows += [(s, item, T0 + 9 * DAY + 1 + at) for s, item, at in later]
        rows += [("end", item, T0 + 10 * DAY) for item in "AB"]
        frame = pl.DataFrame([(str(s), *rest) for s, *rest in rows], schema=HEADER, orient="row")
        log = LogFile(test_days=1, min_item_count=3).load(frame)
        assert log.report.rows == log.clicks.height + sum(log.report.dropped.values())
        return log.clicks.filter(split="train").rows()

    assert training(after) == training(other_after)


@given(CLICKS)
def test_sessions_match_a_plain_sort(clicks):
    rows = [(str(s), item, T0 + at % 5) for s, item, at in [(9, "A", 0), (9, "B", 0), *clicks]]
    sessions = {}
    for session, item, time in sorted(rows, key=lambda row: row[2]):
        sessions.setdefault(session, []).append((item, time))
    expected = [[item for item, _ in session] for session in sessions.values() if len(session) > 1]
    log = LogFile(test_days=0, keep=["duplicate"], newest_first=False).load(
        pl.DataFrame(rows, schema=HEADER, orient="row")
    )
    assert splits(log) == {"train": expected}
    repeats = [s[at] in s[:at] for s in expected for at in range(1, len(s))]
    assert log.stats()["repeat_share"] == sum(repeats) / len(repeats)


def test_given_validation_and_test_files(load, tmp_path):
    (tmp_path / "valid").write_text("b c\n")
    (tmp_path / "test").write_text("a, c, z\n")
    paths = {f"{split}_path": str(tmp_path / split) for split in ("valid", "test")}
    log = load("a,b\n", format="lines", **paths)
    assert splits(log.hold_out(0.1)) == {
        "train": [["a", "b"]],
        "valid": [["b", "c"]],
        "test": [["a", "c", "z"]],
    }
    assert log.hold_out(0).sessions("train", ["a", "b", "c"]).length.tolist() == [2, 2]


def test_train_share_keeps_the_latest_examples(load):
    log = load("a b\na b c d e\nf g h\nf g\n", format="lines", train_share=0.625, test_days=0)
    assert splits(log) == {"train": [list("abc"), list("fgh"), list("fg")]}


@pytest.mark.parametrize("order", [1, -1])
def test_recbole_prefix_lists_in_either_order(load, order):
    rows = [(1, "a b c", "d"), (2, "a b", "c"), (3, "x y", "z")][::order]
    header = ("session_id:token", "item_id_list:token_seq", "item_id:token")
    log = load(as_csv(rows, header, "\t"), "a.inter")
    assert splits(log) == {"train": [list("abcd"), list("xyz")][::order]}
    assert log.stats()["train_examples"] == 3


def test_pickles_with_and_without_all_train_seq(tmp_path):
    folder, train = tmp_path / "toy", [[1, 2, 3], [3, 1]]
    write_benchmark(folder, train, [[1, 9]])
    source = LogFile(path=str(folder), format="pickles", drop_unknown_test_items=False)
    expected = {"train": [["1", "2", "3"], ["3", "1"]], "test": [["1", "9"]]}
    assert splits(source.load()) == expected
    (folder / "all_train_seq.txt").unlink()
    (folder / "train.txt").write_bytes(pickle.dumps(([[1, 2], [1], [3]], [3, 2, 1])))
    assert splits(source.load()) == expected


AMBIGUOUS = as_csv([("s", "A", "03/04/2024"), ("s", "B", "04/03/2024")])


@pytest.mark.parametrize(("day_first", "expected"), [(True, ["B", "A"]), (False, ["A", "B"])])
def test_day_first_settles_ambiguous_dates(load, day_first, expected):
    assert splits(load(AMBIGUOUS, day_first=day_first)) == {"train": [expected]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"item_col": "sku"}, "no column 'sku' for data.item_col.*'item_id'"),
        (as_csv(ROWS, ("session", "thing", "ts")), {}, "Set data.item_col"),
        (as_csv(ROWS, ("who", "item", "ts")), {}, "Set data.session_col"),
        (as_csv(ROWS, ("session", "item", "clicked_at")), {}, "'clicked_at'.*data.time_col"),
        (as_csv(ROWS, ("session", "item", "Item")), {}, "more than one column"),
        (as_csv([r[:2] for r in ROWS], ("user", "item")), {}, "needs real times"),
        (AMBIGUOUS, {}, "line 2: '03/04/2024'.*data.day_first"),
        (AMBIGUOUS + "s,C,13/01/2024\ns,D,01/13/2024\n", {}, "data.day_first"),
        (CLEAN + "s3,A,yesterday\n", {}, "line 7: cannot read the time 'yesterday'"),
        (CLEAN + "s3,A,nan\n", {}, "line 7: cannot read the time"),
        (CLEAN, {"time_format": "%d|%m|%Y"}, "line 2: .*time_format"),
        (CLEAN, {"min_item_count": 9}, "No training session.*rare_item 5.*data.min_item_count"),
        (CLEAN, {"test_days": 30}, "spans 3.0 days"),
        (as_csv([("s", "A", 1), ("s", "B", 2)]), {"test_days": 1}, "needs real times"),
        (as_csv([(*r, "v") for r in ROWS], (*HEADER, "type")), {"events": ["x"]}, "It has: v 5"),
        (as_csv([(s, "", t) for s, _, t in ROWS]), {}, "no row has its item"),
        ("", {}, "is empty"),
        (" \n\n", {}, "is empty"),
        (as_csv([]), {}, "no rows"),
        (CLEAN + "s3,A", {}, "line 7: .*cut off"),
        (CLEAN + "s3,A,17", {}, "line 7: cannot read the time"),
        (CLEAN + f"s3,A,B,{T0}\n", {}, "line 7: 4 fields"),
        (CLEAN + f"s3,A,B,C,D,{T0}\n", {}, "line 7: 6 fields"),
        (CLEAN + f's3,"A,{T0}\ns3,B,{T0}\n', {}, "line 7: a quote"),
        (CLEAN.encode() + b"s3,\xe9,1\n", {}, "line 7: .*data.encoding"),
        (b"PK\x03\x04\x00\x00", {}, "binary"),
        (CLEAN, {"encoding": "klingon"}, "data.encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {"name": "a.csv.gz"}, "not a whole archive"),
        (b"PAR1 cut", {"name": "a.parquet"}, "not a whole Parquet"),
        ('{"session": 1, "item": 2}\n{"sess', {"name": "a.jsonl"}, "line 2: not one whole JSON"),
        ('[{"session": 1, "item": 2}]', {"name": "a.json"}, "line 1: .*JSON Lines"),
        ("item_id_list\titem_id\na b\tc\nx\ty\na\tb\n", {}, "line 2: expected every prefix"),
    ],
)
def test_bad_input_names_its_cause(load, content, options, message):
    with pytest.raises(SessgnnError, match=message):
        load(content, **options)


def test_limits(load, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROWS", 3)
    with pytest.raises(SessgnnError, match="over 3 rows"):
        load(CLEAN)
    monkeypatch.setattr(files, "MAX_BYTES", 2000)
    with pytest.raises(SessgnnError, match="the limit"):
        load(gzip.compress(b"a" * 100_000), "a.csv.gz")


def test_memory_grows_with_clicks_and_not_with_prefixes():
    clicks = 200_000
    log = LogFile().load(pl.DataFrame({"session": 1, "item": pl.int_range(clicks, eager=True) % 9}))
    examples = log.examples("train", log.info().item_ids)
    assert (
        sum(
            tensor.numel()
            for tensor in (examples.clicks, examples.start, examples.end, examples.target)
        )
        < 4 * clicks
    )
    assert (examples.end - examples.start).max() == MAX_HISTORY


def test_the_cache_follows_contents_and_options(load, monkeypatch):
    first = load(CLEAN, test_days=1)
    with monkeypatch.context() as patch:
        patch.setattr(LogFile, "_prepare", lambda *_: pytest.fail("not from the cache"))
        again = load(CLEAN, test_days=1)
    assert again.clicks.equals(first.clicks)
    assert (again.report, again.stats()) == (first.report, first.stats())
    assert splits(load(CLEAN.replace("B", "Z"), test_days=1)) != SPLIT
    assert splits(load(CLEAN, test_days=0)) != SPLIT


def test_the_cache_survives_crowds_damage_and_being_unwritable(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    source = LogFile(path=str(tmp_path / "a.csv"), test_days=1, cache_dir=str(tmp_path / "cache"))
    with ThreadPoolExecutor(8) as pool:
        assert all(splits(log) == SPLIT for log in pool.map(LogFile.load, [source] * 16))
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-20])
    assert splits(source.load()) == SPLIT
    blocked = LogFile(path=source.path, test_days=1, cache_dir=f"{source.path}/cache")
    assert splits(blocked.load()) == SPLIT
