import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given
from hypothesis import strategies as st
from torch.testing import assert_close

from benchmarks.plain import two_view as plain
from sessgnn.errors import SessgnnError
from sessgnn.losses import (
    ContrastiveLoss,
    CoTrainingLoss,
    DivergenceLoss,
    Encoding,
    MaskingLoss,
    Objective,
    SoftmaxLoss,
)
from sessgnn.losses.divergence import perturbation
from sessgnn.transforms import MaskClicks, ReorderClicks, SessionData
from tests.helpers import as_data, session_lists


def encoding(rows=7, num_items=300, dim=5):
    session, items = (torch.randn(size, dim, requires_grad=True) for size in (rows, num_items))
    return Encoding(session, items, "cosine", 10.0)


def views_of(item, session):
    return replace(
        item, views={"session": lambda _: session}, batch=as_data([[0]] * len(item.session))
    )


def counting_model(sessions):
    """Encodes a session as its number of clicks on each of six items."""

    def encoder(graph):
        parts = graph.clicks.split(graph.length.tolist())
        return Encoding(torch.stack([p.bincount(minlength=6) for p in parts]).float(), torch.eye(6))

    batch = SessionData.of(as_data(sessions))
    return replace(encoder(batch), batch=batch, transform=SessionData.of, encoder=encoder)


@given(rows=st.integers(1, 20), num_items=st.integers(2, 400), wanted=st.integers(1, 12))
@example(rows=1, num_items=15, wanted=10)
def test_pseudo_labels_are_each_sessions_own_top_and_hard_negatives(rows, num_items, wanted):
    view = Encoding(torch.randn(rows, 6).double(), torch.randn(num_items, 6).double())
    labels = CoTrainingLoss(num_labels=wanted).pseudo_labels(view)
    rank = (view.session @ view.items.T).argsort(descending=True).argsort()
    count = min(wanted, num_items // 2)
    for ranks, (positives, negatives) in zip(rank, labels, strict=True):
        assert ranks[positives].tolist() == list(range(count))
        assert negatives.unique().numel() == count
        assert ranks[negatives].min() >= count
        assert ranks[negatives].max() < max(math.ceil(0.1 * num_items), 2 * count)


def test_negatives_cover_the_top_tenth_evenly():
    view = Encoding(torch.ones(1, 1), -torch.arange(200.0).unsqueeze(1))
    loss = CoTrainingLoss(num_labels=4)
    counts = torch.cat([loss.pseudo_labels(view)[0, 1] for _ in range(800)]).bincount()
    assert counts[:4].tolist() == [0] * 4
    assert counts[4:].tolist() == pytest.approx([200] * 16, abs=45)


def test_label_overlap_shows_a_collapse():
    view = encoding()
    opposite = Encoding(-view.session, view.items, "cosine", 10.0)
    assert CoTrainingLoss()(views_of(view, view), None)["label_overlap"] == 1
    assert CoTrainingLoss()(views_of(view, opposite), None)["label_overlap"] == 0


@given(rows=st.integers(1, 9), num_items=st.integers(2, 90), scale=st.sampled_from([1, 10]))
def test_the_perturbation_equals_autograds_and_raises_the_loss(rows, num_items, scale):
    queries, items = (F.normalize(torch.randn(size, 4)).double() for size in (rows, num_items))
    queries, target = scale * queries, torch.randint(num_items, (rows,))
    delta = perturbation((queries @ items.T).softmax(1), queries, target, 0.05)
    assert_close(delta, plain.fgsm(queries, items, target, 0.05))
    before, after = (F.cross_entropy(queries @ table.T, target) for table in (items, items + delta))
    assert after > before


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_even_the_least_likely_item_is_perturbed_by_epsilon(dtype):
    probabilities = torch.tensor([[0.5, 0.5, 1e-25]], dtype=dtype)
    delta = perturbation(probabilities, torch.ones(1, 4, dtype=dtype), torch.tensor([0]), 0.2)
    assert delta.float().norm(dim=1).tolist() == pytest.approx([0.2] * 3, rel=0.02)


def test_divergence_in_bf16_is_close():
    item, session, target = encoding(32, 2000, 24), encoding(32, 2000, 24), torch.arange(32)
    results = []
    for bf16 in (False, True):
        with torch.autocast("cpu", enabled=bf16):
            value = DivergenceLoss()(views_of(item, session), target)
        results.append(
            [value, *torch.autograd.grad(value, [item.session, session.session, item.items])]
        )
    for exact, rounded in zip(*results, strict=True):
        assert 0 < (exact - rounded).norm() < 0.05 * exact.norm()


def test_masking_loss_by_hand():
    # Only the last clicks are left, so the cosines are 0.8 and 0, and 0 and 1.
    encoding = counting_model([[2, 2, 2, 0, 0, 0, 0], [1]])
    expected = (math.log1p(math.exp(-0.8 / 0.5)) + math.log1p(math.exp(-1 / 0.5))) / 2
    assert MaskingLoss(rate=1.0, temperature=0.5)(encoding, None) == pytest.approx(expected)


@given(sessions=session_lists(6))
@pytest.mark.parametrize("keeps_all", [True, False])
def test_the_contrast_equals_a_loop_over_pairs(sessions, keeps_all):
    # Neither list leaves the encoding to chance.
    augmentations = [ReorderClicks(1.0), MaskClicks(0.0)] if keeps_all else [MaskClicks(1.0)]
    loss = ContrastiveLoss(6, augmentations, temperature=0.5)
    seen = sessions if keeps_all else [session[-1:] for session in sessions]
    z, size = loss.projection(counting_model(seen * 2).session), len(sessions)

    def term(i, k):
        return math.exp(F.cosine_similarity(z[i], z[k], dim=0).item() / 0.5)

    losses = [
        -math.log(term(i, (i + size) % len(z)) / sum(term(i, k) for k in range(len(z)) if k != i))
        for i in range(len(z))
    ]
    found = loss(counting_model(sessions), None).item()
    assert found == pytest.approx(sum(losses) / len(losses), abs=1e-4)


def test_a_loss_may_return_a_tensor_or_a_dict_and_logged_names_never_clash():
    class Logging(torch.nn.Module):
        def forward(self, encoding, target):
            return {"loss": torch.tensor([2.0]), "share": 0.5}

    class PerSession(torch.nn.Module):
        def forward(self, encoding, target):
            return encoding.session.sum(1)

    view, target = encoding(), torch.arange(7)
    auxiliary = {"a": (0.5, Logging()), "b": (1.0, Logging()), "loss": (1.0, SoftmaxLoss())}
    terms, main = Objective(SoftmaxLoss(), auxiliary)(view, target), SoftmaxLoss()(view, target)
    assert list(terms) == ["loss", "recommendation", "a", "share", "b", "b.share", "loss.loss"]
    assert_close(terms["loss"], 2 * main + 3)
    with pytest.raises(SessgnnError, match="one number"):
        Objective(PerSession())(view, target)


def test_a_weight_of_zero_builds_and_runs_nothing():
    def forbidden(_):
        raise AssertionError("the views were built")

    view, target = (
        Encoding(torch.randn(3, 4), torch.randn(9, 4), views={"session": forbidden}),
        torch.arange(3),
    )
    objective = Objective(SoftmaxLoss(), {"divergence": (0.0, DivergenceLoss())})
    assert objective(view, target) == {"loss": SoftmaxLoss()(view, target)}
