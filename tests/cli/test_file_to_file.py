import csv

import polars as pl
import pytest
import torch

from sessgnn import Recommender
from sessgnn.cli import main
from sessgnn.info import DatasetInfo
from sessgnn.models import build_model
from sessgnn.recommender import TrainedModel

IDS = ["007", "7", "=1+1", "-5", "a;@b"]
COMMAND = ["recommend", "model", "--input", "in.csv", "--data", "session_col='Who'", "-k", "9"]


@pytest.fixture(autouse=True)
def recommender(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sessgnn.cli.recommend._ROWS_AT_A_TIME", 18)
    config = {"name": "sgnn_hn", "dim": 8}
    info = DatasetInfo(IDS, torch.arange(5))
    TrainedModel(build_model(config, info), config, info, {}).save(tmp_path / "model")
    (tmp_path / "in.csv").write_text("who;item;ts\n@x;7;2\n@x;007;1\n01;new;3\n01;;4\nz;-5;5\n")
    return Recommender.load("model")


@pytest.mark.parametrize(
    ("name", "read"), [("a.parquet", pl.read_parquet), ("a.jsonl", pl.read_ndjson)]
)
def test_exact_formats_match_recommend(recommender, name, read, capsys):
    main([*COMMAND, "--output", name, "--exclude-seen"])
    expected = [
        (session, rank, item, pytest.approx(score, abs=1e-4), top.fallback)
        for session, clicks in {"@x": ["007", "7"], "01": ["new"], "z": ["-5"]}.items()
        for top in [recommender.recommend(clicks, exclude_seen=True)]
        for rank, (item, score) in enumerate(zip(top.items, top.scores, strict=True), start=1)
    ]
    assert read(name).rows() == expected
    assert "Blank item: in.csv, line 5" in capsys.readouterr().err


def test_csv_never_holds_a_formula(tmp_path):
    main([*COMMAND, "--output", "a.csv"])
    text = (tmp_path / "a.csv").read_text()
    rows = list(csv.DictReader(text.splitlines()))
    assert {row["item"] for row in rows} == {"007", "7", "'=1+1", "-5", "a;@b"}
    assert {row["session"] for row in rows} == {"'@x", "01", "z"}
    assert '"a;@b"' in text


def test_filters_from_arguments_and_files(tmp_path, capsys):
    (tmp_path / "stock.txt").write_text(
        "\ufeff007\r\n\r\n 7 \r\n-5\r\n", newline="", encoding="utf-8"
    )
    main(
        ["recommend", "model", "7", "--allow-file", "stock.txt", "--allow", "=1+1", "--exclude=-5"]
    )
    listed = {line.split("\t")[0] for line in capsys.readouterr().out.splitlines()}
    assert listed == {"007", "7", "=1+1"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--output", "in.csv", "--overwrite"], "same file"),
        (["--output", "old.csv"], "--overwrite"),
        (["--output", "a.csv", "--data", "events=[view"], "data.events"),
        (["--output", "a.xlsx"], "must end in"),
        (["--output", "a.csv", "--data", "item_col=sku"], "no column 'sku'.*--data"),
        (["--output", "old.csv", "--overwrite", "-k", "0"], "k must be"),
    ],
)
def test_a_failure_changes_no_file(tmp_path, arguments, cause):
    (tmp_path / "old.csv").write_text("kept")
    with pytest.raises(SystemExit, match=cause):
        main([*COMMAND, *arguments])
    assert {path.name for path in tmp_path.iterdir()} == {"model", "in.csv", "old.csv"}
    assert (tmp_path / "old.csv").read_text() == "kept"
