from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sessgnn
from sessgnn.cli import main
from tests.helpers import error_of, random_log

pytestmark = pytest.mark.usefixtures("in_scratch_folder", "small_chunks")
IDS = st.lists(st.integers(0, 99), max_size=30)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters") / "model"
    log = random_log(400, items=100).with_columns(pl.col("item").cast(str).replace("99", "a,b"))
    sessgnn.fit(log, "sr").save(folder)
    return folder


def listed(model, capsys, *options):
    main(["recommend", str(model), "1", "-k", "100", *options])
    return {line.split("\t")[0] for line in capsys.readouterr().out.splitlines()}


@pytest.mark.parametrize(
    "text",
    [
        "7\n8\n",
        "7\n\n8",
        '"sku"\n"7"\n"8"\n',
        '"7"\n"8"\n',
        "sold out\n7\n8\n",
        "sku,stock\n7,1\n8,2\n",
        "\ufeffSold out\r\n\r\nStock;Product ID\r\n1; 7\r\n2;8\r\n;\r\n",
        "code\tname\n7\tseven\n8\teight\n",
        "7,seven\n8,eight\n",
    ],
)
def test_a_list_of_ids_is_read_like_any_table(model, capsys, text):
    Path("ids.csv").write_text(text, "utf-8", newline="")
    assert listed(model, capsys, "--allow-file", "ids.csv") == {"7", "8"}
    assert listed(model, capsys) - listed(model, capsys, "--exclude-file", "ids.csv") == {"7", "8"}


def test_other_formats_an_id_with_a_comma_and_an_ambiguous_table(model, capsys):
    pl.DataFrame({"price": [0.5, 1.5], "code": [7, 8]}).write_parquet("ids.parquet")
    assert listed(model, capsys, "--allow-file", "ids.parquet") == {"7", "8"}
    Path("ids.txt").write_text("7\na,b\n")
    assert listed(model, capsys, "--allow-file", "ids.txt") == {"7", "a,b"}
    Path("two.csv").write_text("code,stock\n7,1\n8,2\n")
    assert "several columns" in error_of("recommend", model, "1", "--allow-file", "two.csv")
    assert listed(model, capsys, "--allow-file", "two.csv", "--data", "item_col=code") == {"7", "8"}


def test_a_filter_that_matches_nothing_says_so(model, capsys):
    Path("ids.csv").write_text("sku\nx\ny\n")
    assert "knows 0 of its 2 ids" in error_of("recommend", model, "1", "--allow-file", "ids.csv")
    main(["recommend", str(model), "1", "--exclude-file", "ids.csv"])
    assert "nothing is excluded" in capsys.readouterr().err
    with pytest.warns(UserWarning, match="None of the ids in `allowed`"):
        assert sessgnn.Recommender.load(model).recommend(["1"], allowed=["x"]).items == []


@pytest.mark.parametrize("library", [pl, pd])
def test_a_frame_or_a_column(model, library):
    recommender = sessgnn.Recommender.load(model)
    frame = library.DataFrame({"stock": [1, 2], "sku": [7, 8]})
    for ids in (frame, frame["sku"], library.DataFrame({"code": ["7", "8"]})):
        assert set(recommender.recommend(["1"], allowed=ids).items) == {"7", "8"}
        assert not {"7", "8"} & set(recommender.recommend(["1"], 100, exclude=ids).items)
    with pytest.raises(sessgnn.SessgnnError, match="Pass only that"):
        recommender.recommend(["1"], exclude=library.DataFrame({"a": [1], "b": [2]}))


@pytest.mark.filterwarnings("ignore:None of the ids")
@given(st.lists(st.tuples(IDS, st.none() | IDS, st.none() | IDS), min_size=1, max_size=6))
def test_each_session_of_a_batch_can_have_its_own(model, rows):
    recommender = sessgnn.Recommender.load(model)
    sessions, exclude, allowed = zip(*rows, strict=True)
    together = recommender.recommend_batch(sessions, 9, exclude=exclude, allowed=allowed)
    assert together == [recommender.recommend(s, 9, exclude=e, allowed=a) for s, e, a in rows]
    with pytest.raises(sessgnn.SessgnnError, match="for each session"):
        recommender.recommend_batch([*sessions, [1]], exclude=exclude)


def test_a_file_can_give_each_session_its_own(model):
    Path("in.csv").write_text("session,item\na,1\nb,2\nc,3\n")
    Path("own.csv").write_text("session,item\na,7\nb,8\nb,9\n")
    files = ["--input", "in.csv", "--allow-file", "own.csv"]
    main(["recommend", str(model), *files, "--output", "out.csv"])
    assert set(pl.read_csv("out.csv")["session", "item"].rows()) == {("a", 7), ("b", 8), ("b", 9)}
    assert "same file" in error_of("recommend", model, *files, "--output", "own.csv", "--overwrite")
    assert "needs --input" in error_of("recommend", model, "1", *files[2:])
