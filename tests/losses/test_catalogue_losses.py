import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given
from hypothesis import strategies as st
from torch.testing import assert_close

from benchmarks.plain.sgnn_hn import binary_loss, unit
from sessgnn.losses import BinaryLoss, Encoding, SoftmaxLoss

pytestmark = pytest.mark.usefixtures("small_chunks")
LOSSES = [(SoftmaxLoss, F.cross_entropy), (BinaryLoss, binary_loss)]


def problem(rows, num_items, dim, dtype=torch.float32):
    session = torch.randn(rows, dim, dtype=dtype, requires_grad=True)
    items = torch.randn(num_items, dim, dtype=dtype, requires_grad=True)
    target = torch.randint(num_items, (rows,))
    target[0] = num_items - 1
    return session, items, target


def with_gradients(value, *inputs):
    return value, *torch.autograd.grad(value, inputs)


def both(loss, reference, session, items, target, similarity, scale, bf16=False):
    with torch.autocast("cpu", enabled=bf16):
        fused = loss(Encoding(session, items, similarity, scale), target)
    plain = reference(scale * unit(session, similarity) @ unit(items, similarity).T, target)
    return with_gradients(fused, session, items), with_gradients(plain, session, items)


@pytest.mark.parametrize(("loss_class", "reference"), LOSSES)
@pytest.mark.parametrize(
    ("similarity", "scale"), [("centered_cosine", 6.0), ("cosine", 6.0), ("dot", 0.5)]
)
@given(rows=st.integers(1, 9), num_items=st.integers(1, 200), dim=st.integers(3, 8))
@example(rows=1, num_items=1, dim=3)
@example(rows=3, num_items=65, dim=4)  # The last chunk holds nothing but a target.
def test_value_and_gradients(loss_class, reference, similarity, scale, rows, num_items, dim):
    inputs = problem(rows, num_items, dim, torch.float64)
    assert_close(*both(loss_class(), reference, *inputs, similarity, scale))


@pytest.mark.parametrize(("similarity", "scale"), [("cosine", 12), ("cosine", 300), ("dot", 100)])
def test_fp32_matches_cross_entropy_even_for_huge_logits(similarity, scale):
    fused, plain = both(SoftmaxLoss(), F.cross_entropy, *problem(7, 300, 16), similarity, scale)
    for ours, theirs in zip(fused, plain, strict=True):
        assert (ours - theirs).norm() < 1e-4 * theirs.norm()


@pytest.mark.parametrize(("loss_class", "reference"), LOSSES)
def test_bf16_is_close(loss_class, reference):
    inputs = problem(64, 1000, 32)
    fused, plain = both(loss_class(), reference, *inputs, "centered_cosine", 12, bf16=True)
    for ours, theirs, tolerance in zip(fused, plain, (1e-3, 2e-2, 2e-2), strict=True):
        assert ours.dtype == torch.float32
        assert (ours - theirs).norm() < tolerance * theirs.norm()


def test_binary_loss_survives_a_certain_wrong_answer():
    items = torch.eye(3, requires_grad=True)
    value = BinaryLoss()(Encoding(torch.tensor([[100.0, 0, 0]]), items), torch.tensor([1]))
    value.backward()
    assert value.isfinite()
    assert items.grad[0, 0] > 0 > items.grad[1, 0]


def test_reused_buffers_keep_accumulated_and_pending_gradients_apart():
    loss = SoftmaxLoss()
    session, items, target = problem(5, 100, 4)
    targets = [target.roll(shift) for shift in range(3)]
    values = [loss(Encoding(session, 1 * items), target) for target in targets[:2]]
    for value in values:
        value.backward()
    for _ in range(2):
        loss(Encoding(session, items), targets[2]).backward()
    plain = sum(F.cross_entropy(session @ items.T, target) for target in [*targets, targets[2]])
    assert_close(items.grad, torch.autograd.grad(plain, items)[0])


def test_frozen_items():
    session, items, target = problem(5, 100, 4)
    items = items.detach()
    fused = SoftmaxLoss()(Encoding(session, items), target)
    plain = F.cross_entropy(session @ items.T, target)
    assert_close(with_gradients(fused, session), with_gradients(plain, session))
