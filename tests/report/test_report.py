import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sessgnn.cli import main
from sessgnn.data import ClickLog
from sessgnn.significance import holm, p_values_over_seeds, paired_p_values
from tests.helpers import SHORT, TINY, error_of, read, run_python

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
DATA = ["data.num_items=40", "data.num_sessions=1000"]
NASTY = r"=a_b & 5% #$x^{2}$ ~\input |<i>[red]"


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Rows: trained, untrained, and trained again with an option that changes nothing."""
    folder = tmp_path_factory.mktemp("sweep")
    for name, options in (("a", "optimizer.lr=0.02,1e-9"), ("b", "optimizer.lr=0.02")):
        patience = f"trainer.patience={9 if name == 'b' else 3}"
        where = f"hydra.sweep.dir={folder / name}"
        main(["train", "-m", *TINY, *DATA, options, patience, "seed=0,1", where])
    return folder


def table(*arguments):
    main(["report", *map(str, arguments), "--output", "table.csv", "--overwrite"])
    return pl.read_csv("table.csv")


def test_rows_means_and_tests(sweep):
    rows = table(sweep)
    assert rows["optimizer.lr", "trainer.patience", "seeds"].rows() == [
        (0.02, 3, 2),
        (1e-9, 3, 2),
        (0.02, 9, 2),
    ]
    seeds = [read(sweep / f"a/{job}/metrics.json")["test"]["mrr@20"] for job in (0, 1)]
    assert rows["mrr@20", "mrr@20_sd"].row(0) == pytest.approx((np.mean(seeds), stats.tstd(seeds)))
    _, worse, same = rows["mrr@20_difference", "mrr@20_p"].rows()
    assert same == (0, 1)
    assert worse[0] == pytest.approx(rows["mrr@20"][1] - rows["mrr@20"][0])
    assert 4 / 10_001 < worse[1] < 0.5  # Sign flips alone would give the least that they can.
    assert worse[0] < 0
    for against in ("2", "optimizer.lr=1e-9"):
        assert table(sweep, "--against", against)["mrr@20_difference"][0] == -worse[0]
    assert "fits no finished row" in error_of("report", sweep, "--against", "model=none")


@pytest.mark.parametrize("by", ["length", "length-fine", "repeat", "popularity"])
@pytest.mark.parametrize("split", ["valid", "test"])
def test_a_breakdown_adds_up_to_the_whole(sweep, by, split):
    parts = table(sweep, "--by", by, "--split", split).filter(row=1)
    whole = table(sweep, "--split", split)["mrr@20"][0]
    assert parts.height > 1
    assert np.average(parts["mrr@20"], weights=parts["examples"]) == pytest.approx(whole)


def test_a_study_gets_no_column_beside_a_plain_run():
    main(["train", *TINY, "hydra.run.dir=out/plain"])
    main(["train", *TINY, "study=sgnn_hn_layers", "model/layer=ggnn", "hydra.sweep.dir=out/study"])
    rows = table("out")
    assert rows["model/layer"].to_list() == ["star", "ggnn"]
    assert "study" not in rows.columns


def test_what_is_kept_of_each_example():
    log = ClickLog.from_lists(
        [["a", "b", "a"]], [["b", "a", "b", "new"], ["b"], ["b", "a", "a"]], 2
    )
    assert log.describe("test").rows() == [(0, 2, True, 1), (0, 3, False, 0), (2, 2, True, 2)]


def test_data_that_differs_by_one_row_is_never_averaged():
    clicks = pl.DataFrame({"session": np.arange(200) // 4, "item": np.arange(200) % 7})
    for seed, rows in enumerate((clicks, clicks[1:])):
        rows.write_csv("log.csv")
        options = ["data=file", "data.path=log.csv", "model=sr", f"seed={seed}"]
        main(["train", *options, f"hydra.run.dir=out/{seed}"])
    rows = table("out")
    assert rows["seeds"].to_list() == [1, 1]
    assert rows["fingerprint"].n_unique() == 2
    assert "hr@20_p" not in rows.columns


def test_copies_damage_and_runs_without_ranks(sweep, capsys):
    shutil.copytree(sweep / "a", "out")
    shutil.copytree("out/0", "out/copy")
    Path("out/2/ranks.parquet").unlink()
    Path("out/3/metrics.json").write_text("{")
    main(["prepare", *DATA, "hydra.run.dir=out/prepared"])
    assert table("out")["seeds", "failed"].rows() == [(2, 0), (1, 1)]
    notes = capsys.readouterr().err
    for expected in ("Not counted", "metrics.json is damaged", "No paired test for row 2"):
        assert expected in notes


def test_a_run_folder_of_the_first_release_opens():
    rows = table(Path(__file__).with_name("run_0_1"))
    assert rows["data", "model", "seeds"].rows() == [("synthetic-demo", "sgnn_hn", 1)]


def test_names_stay_text(capsys):
    for number, name in enumerate((NASTY, "plain")):
        main(
            [
                "train",
                *DATA,
                *SHORT,
                "model=pop",
                f"data.name='{name}'",
                f"hydra.run.dir=out/{number}",
            ]
        )
    capsys.readouterr()
    latex = (
        r"=a\_b \& 5\% \#\$x\textasciicircum{}\{2\}\$ \textasciitilde{}\textbackslash{}input "
        r"\textbar{}\textless{}i\textgreater{}{[}red{]}"
    )
    markdown = r"=a_b \& 5% #\$x^{2}\$ \~\\input \|\<i\>\[red\]"
    for name, text in (
        ("latex", latex),
        ("markdown", markdown),
        ("csv", f'"\'{NASTY}"'),
        ("terminal", NASTY),
    ):
        main(["report", "out", "--format", name])
        assert text in capsys.readouterr().out
    main(["report", "out", "--plots", "plots", "--plot-format", "svg"])
    assert "#$x^{2}$" in Path("plots/swept_value.svg").read_text()


def test_plots_need_no_torch(sweep):
    script = "import sys; sys.modules['torch'] = None; from sessgnn.cli import main; main()"
    run_python("-c", script, "report", sweep, "--plots", "plots", "--x", "optimizer.lr")
    for name in ("learning_curves", "accuracy_against_time", "swept_value"):
        assert Path(f"plots/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_bad_arguments(sweep, tmp_path):
    assert "no training run" in error_of("report", tmp_path)
    assert "not a folder" in error_of("report", "nowhere")
    assert "hit@7" in error_of("report", sweep, "--metrics", "HR@20,hr@7,hit@7")
    assert "--format" in error_of("report", sweep, "--output", "table.docx")
    assert "no run has that key" in error_of("report", sweep, "--plots", "p", "--x", "nothing")
    Path("table.md").write_text("mine")
    assert "--overwrite" in error_of("report", sweep, "--output", "table.md")


@given(st.lists(st.integers(-3, 3), min_size=2, max_size=8))
def test_p_values_match_the_exact_test_however_many_prefixes_a_session_has(sums):
    exact = stats.permutation_test([np.array(sums, float)], np.sum, permutation_type="samples")
    session = np.repeat(np.arange(len(sums)), 50)
    ours = paired_p_values(np.repeat(sums, 50)[:, None] / 50, session)
    assert ours[0] == pytest.approx(exact.pvalue, abs=0.02)


def rejections(seeds, seed_luck, gain, trials=600):
    """The share of simulated comparisons that are significant at 0.05. Each setting is lucky on
    some sessions, and each seed on some sessions and overall."""
    rng, session, rejected = np.random.default_rng(0), np.repeat(np.arange(100), 3), 0
    for _ in range(trials):
        first, second = (
            shift
            + rng.normal(0, 0.1, 100)[session]
            + rng.normal(0, 0.1, (count, 100))[:, session]
            + rng.normal(0, seed_luck, (count, 1))
            for count, shift in zip(seeds, (gain, 0), strict=True)
        )
        difference = (first.mean(0) - second.mean(0))[:, None]
        means = [values.mean(1, keepdims=True) for values in (first, second)]
        rejected += p_values_over_seeds(difference, session, means)[0] < 0.05
    return rejected / trials


@pytest.mark.parametrize("seeds", [(2, 2), (3, 3), (5, 2), (3, 1)])
@pytest.mark.parametrize("seed_luck", [0, 0.02, 0.2])
def test_the_test_holds_its_level_when_only_luck_differs(seeds, seed_luck):
    assert rejections(seeds, seed_luck, gain=0) <= 0.08


def test_it_still_finds_a_clear_difference():
    assert rejections((3, 3), 0.02, gain=0.12) > 0.9


def test_with_no_spread_over_sessions_it_is_welchs_test():
    first, second = np.array([[0.31], [0.35], [0.34]]), np.array([[0.3], [0.28], [0.2], [0.25]])
    difference = np.full((50, 1), first.mean() - second.mean())
    ours = p_values_over_seeds(difference, np.arange(50), [first, second])
    assert ours == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)


def test_the_caption_says_when_one_seed_is_all_there_is(sweep, capsys):
    for folders, is_said in (([sweep / "a/0", sweep / "a/2"], True), ([sweep / "a"], False)):
        main(["report", *map(str, folders), "--format", "latex"])
        assert ("row 2 covers sessions only" in capsys.readouterr().out) == is_said


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])
