import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from sessgnn.data import Examples
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import (
    MISS,
    rank_examples,
    rank_targets,
    ranking_metrics,
    top_items,
)
from sessgnn.models import SGNNHN
from tests.helpers import as_data

pytestmark = pytest.mark.usefixtures("small_chunks")


def ranks_in(matrix, target):
    return rank_targets(lambda which: matrix[:, which].clone(), target, matrix.size(1))


def test_metrics_at_ranks_1_2_and_21():
    scores = -torch.arange(30.0).expand(3, -1)
    metrics = ranking_metrics(ranks_in(scores, torch.tensor([0, 1, 20])))
    found = [metrics[name] for name in ("hr@20", "mrr@20", "ndcg@20")]
    assert found == pytest.approx([0.6667, 0.5, 0.5436], abs=1e-4)


def test_a_cut_off_includes_its_own_rank():
    metrics = ranking_metrics(torch.tensor([5, 10, 20, MISS]))
    assert [metrics[f"hr@{k}"] for k in (5, 10, 20)] == [0.25, 0.5, 0.75]


@given(rows=st.integers(1, 8), num_items=st.integers(1, 200), levels=st.integers(1, 50))
def test_rank_is_the_place_after_all_ties(rows, num_items, levels):
    matrix = torch.randint(levels, (rows, num_items)).float()
    target = torch.randint(num_items, (rows,))
    expected = [
        sorted(range(num_items), key=lambda item: (-row[item], item == own)).index(own) + 1
        for row, own in zip(matrix.tolist(), target.tolist(), strict=True)
    ]
    assert ranks_in(matrix, target).tolist() == expected


def test_constant_scores_rank_last():
    assert ranks_in(torch.ones(2, 1000), torch.tensor([0, 999])).tolist() == [1000, 1000]


def test_rounding_in_the_targets_own_score_cannot_win_a_tie():
    def scores(which):
        return torch.ones(2, 1000)[:, which] + (0 if isinstance(which, slice) else 1e-6)

    assert rank_targets(scores, torch.tensor([0, 999]), 1000).tolist() == [1000, 1000]


@pytest.mark.parametrize("column", [3, 900])
def test_a_nan_score_is_an_error(column):
    matrix = torch.randn(2, 1000)
    matrix[1, column] = torch.nan
    with pytest.raises(SessgnnError, match="NaN"):
        ranks_in(matrix, torch.tensor([3, 3]))


def test_batch_size_changes_nothing():
    scorer = SGNNHN(100, dim=8, dropout=0.5).scorer()
    examples = Examples.from_sessions(torch.randint(100, (122,)), torch.tensor([6] * 20 + [2]))
    first, *others = (
        rank_examples(scorer, examples, torch.ones(100), size).ranks for size in (1, 7, 100, 1000)
    )
    assert first.numel() == 101
    assert first.max() <= 100
    assert all(torch.equal(first, other) for other in others)


def test_unknown_targets_miss_and_empty_histories_fall_back_on_popularity():
    examples = Examples.from_sessions(torch.tensor([0, -1, -1, 2, -1, 1]), torch.tensor([2, 2, 2]))
    ranks = rank_examples(SGNNHN(4, dim=4).scorer(), examples, torch.tensor([5, 9, 5, 1])).ranks
    assert ranks.tolist() == [MISS, 3, 1]


def test_scoring_is_fp32_under_autocast_and_leaves_the_mode_alone():
    model, sessions = SGNNHN(50, dim=8), as_data([[1, 2, 3]])
    with torch.autocast("cpu"):
        inside = model.scorer()(sessions)(slice(None))
    assert_close(inside, model.scorer()(sessions)(slice(None)), atol=0, rtol=0)
    assert model.training


@pytest.mark.parametrize("width", [640, 2047, 5003])
def test_the_narrowed_top_equals_topk(width):
    scores = torch.randn(300, width)
    ours = top_items(lambda which: scores[:, which], scores.shape, 20, scores.device)
    assert all(map(torch.equal, ours, scores.topk(20), strict=True))
