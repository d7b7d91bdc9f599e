"""Bonuses, interactions and samples, against whole logit matrices."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from benchmarks.plain.sgnn_hn import binary_loss, unit
from sessgnn.losses import BinaryLoss, Bonus, Encoding, SampledSoftmaxLoss, SoftmaxLoss

pytestmark = pytest.mark.usefixtures("small_chunks")


def leaf(*shape, size=1.0):
    return (size * torch.randn(shape, dtype=torch.float64)).requires_grad_()


@pytest.mark.parametrize(
    ("loss", "reference", "interacts", "size"),
    [
        (SoftmaxLoss(), F.cross_entropy, False, 1000.0),
        (SoftmaxLoss(), F.cross_entropy, False, 2.0),
        (SoftmaxLoss(), F.cross_entropy, True, 2.0),
        (BinaryLoss(), binary_loss, False, 1.0),
    ],
)
@pytest.mark.parametrize("similarity", ["cosine", "dot"])
@given(rows=st.integers(1, 6), num_items=st.integers(1, 150), share=st.sampled_from([0.1, 1.0]))
def test_value_and_gradients(loss, reference, interacts, size, similarity, rows, num_items, share):
    session, items, other = leaf(rows, 4), leaf(num_items, 4), leaf(rows, 4)
    target, correction = torch.randint(num_items, (rows,)), torch.rand(num_items).double()
    raised = torch.rand(rows, num_items) < share
    raised[0, target[0]] = True
    row, item = raised.nonzero(as_tuple=True)
    value = leaf(len(row), size=size)
    correction[target], correction[item] = 0, 0  # A sample holds those for certain.

    def interaction(vectors):
        return (other @ vectors.T).sin()

    extras = {"bonus": Bonus(row, item, value), "interaction": interaction if interacts else None}
    ours = loss(Encoding(session, items, similarity, 0.7, correction=correction, **extras), target)
    vectors = unit(items, similarity)
    logits = 0.7 * unit(session, similarity) @ vectors.T + correction
    logits = logits.index_put((row, item), value, accumulate=True) + interacts * interaction(
        vectors
    )
    encoding = Encoding(session, items, similarity, 0.7, correction=correction, **extras)
    assert_close(encoding.logits(), logits)
    assert_close(encoding.logits(target), logits[:, target])
    assert_close(encoding.first(2).logits(), logits[:2])
    results = [
        (y, *(g.to_dense() for g in torch.autograd.grad(y + 0 * other.sum(), inputs)))
        for y in (ours, reference(logits, target))
        for inputs in [(session, items, value, other)]
    ]
    assert_close(*results)


def sampler(negatives, popularity, power=0.5):
    loss = SampledSoftmaxLoss(negatives, power)
    loss.observe(popularity)
    return loss


@given(
    popularity=st.lists(st.integers(0, 10**6), min_size=1, max_size=40),
    negatives=st.integers(1, 50),
    power=st.floats(0, 1),
)
def test_probabilities_add_up_and_no_item_counts_twice(popularity, negatives, power):
    loss, certain = sampler(negatives, torch.tensor(popularity), power), torch.tensor([0, 0])
    assert loss.sampler.probability.sum() == pytest.approx(
        min(negatives, len(popularity)), rel=1e-5
    )
    sample = loss.draw(certain)
    counted = sample.items[sample.correction > -1e6].tolist()
    assert len(set(counted)) == len(counted)
    assert (sample.items[sample.index_of(certain)] == 0).all()
    assert (sample.correction[sample.index_of(certain)] == 0).all()


def test_the_denominator_is_unbiased():
    terms, loss = torch.rand(300) * torch.arange(300), sampler(20, torch.arange(300) ** 2 + 50)
    samples = [loss.draw(torch.tensor([3, 299])) for _ in range(2000)]
    totals = torch.stack([terms[s.items] @ s.correction.exp() for s in samples])
    assert abs(totals.mean() - terms.sum()) < 4 * totals.std() / len(samples) ** 0.5


def test_a_sample_of_everything_is_the_full_softmax():
    loss, session, items = sampler(100, torch.arange(90)), leaf(3, 4), leaf(90, 4)
    target = torch.tensor([5, 5, 89])
    sample = loss.draw(target)
    encoding = Encoding(session, items[sample.items], correction=sample.correction)
    assert_close(
        loss(encoding, sample.index_of(target)), F.cross_entropy(session @ items.T, target)
    )
    with pytest.raises(ValueError, match="draw"):
        loss(Encoding(session, items), target)
