"""Several vectors for a session, and a gate between two softmaxes, against loops over sessions."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import sessgnn
from benchmarks.plain.sgnn_hn import binary_loss
from sessgnn.losses import BinaryLoss, Bonus, Encoding, Intents, Objective, SoftmaxLoss
from sessgnn.models import EmbeddingModel
from sessgnn.transforms import ToClickSequence
from tests.helpers import as_data, random_log

pytestmark = pytest.mark.usefixtures("small_chunks")
COUNT, ITEMS, SCALE = [2, 1, 4, 3], 150, 5
SEEN = [[3, 149], [70], [0, 64, 65], []]
TARGET = torch.tensor([149, 3, 64, 9])
PARTS = ["intents", "intents bonus correction", "bonus gate"]
PARTS += ["intents bonus gate correction", "intents bonus gate interaction"]


def case(parts):
    """An encoding with those parts, its logits up to a constant in each row, and its inputs."""
    shapes = {"vectors": (sum(COUNT), 6), "items": (ITEMS, 6)}
    shapes |= {"value": (6,), "gate": (4,), "other": (4, 6)}
    t = {key: torch.randn(shape).double().requires_grad_() for key, shape in shapes.items()}
    row, item = torch.tensor([(row, item) for row in range(4) for item in SEEN[row]]).T
    correction = torch.rand(ITEMS).double().index_fill(0, torch.cat([item, TARGET]), 0)
    fields = {
        "intents": Intents(t["vectors"], torch.tensor(COUNT), 0.7),
        "bonus": Bonus(row, item, t["value"]),
        "gate": t["gate"],
        "correction": correction,
        "interaction": lambda items: (t["other"] @ items.T).sin(),
    }
    fields = {key: value for key, value in fields.items() if key in parts}
    encoding = Encoding(t["vectors"][:4], t["items"], "cosine", SCALE, **fields)

    items, rows = F.normalize(t["items"]), []
    cosines = F.normalize(t["vectors"]) @ items.T
    for b, own in enumerate(cosines.split(COUNT)):
        mixed = 0.7 * own.amax(0) + 0.3 * own.mean(0)
        logits = SCALE * (mixed if "intents" in parts else cosines[b])
        logits = logits + correction * ("correction" in parts)
        if "interaction" in parts:
            logits = logits + (items @ t["other"][b]).sin()
        if "bonus" in parts:
            logits = logits.index_add(0, item[row == b], t["value"][row == b])
        if "gate" in parts and SEEN[b]:
            seen, share = torch.isin(torch.arange(ITEMS), item[row == b]), t["gate"][b].sigmoid()
            inside, outside = (logits.where(m, -torch.inf).softmax(0) for m in (seen, ~seen))
            logits = (share * inside + (1 - share) * outside).log()
        rows.append(logits)
    return encoding, torch.stack(rows), list(t.values())


def with_gradients(value, inputs):
    return value, torch.autograd.grad(value, inputs, retain_graph=True, materialize_grads=True)


@pytest.mark.parametrize("parts", PARTS)
def test_logits_in_any_part_of_the_catalogue(parts):
    encoding, expected, _ = case(parts.split())
    with torch.no_grad():
        logits, index = encoding.logits(), torch.tensor([149, 5, 64, 5])
        assert_close(logits.log_softmax(1), expected.log_softmax(1))
        assert_close(encoding.logits(index), logits[:, index])
        assert_close(encoding.logits(slice(60, 80)), logits[:, 60:80])
        assert_close(encoding.first(3).logits(), logits[:3])


@pytest.mark.parametrize("parts", PARTS)
def test_losses_and_their_gradients(parts):
    encoding, logits, inputs = case(parts.split())
    losses = [(SoftmaxLoss(), F.cross_entropy)]
    losses += [(lambda e, target: F.cross_entropy(e.logits(), target), F.cross_entropy)]
    losses += [(BinaryLoss(), binary_loss)] * ("interaction" not in parts)
    for loss, reference in losses:
        found, expected = loss(encoding, TARGET), reference(logits, TARGET)
        assert_close(with_gradients(found, inputs), with_gradients(expected, inputs))


def test_equal_vectors_share_one_gradient():
    vector, items = torch.randn(1, 6, requires_grad=True), torch.randn(ITEMS, 6)
    one = Encoding(vector, items)
    three = replace(one, intents=Intents(vector.repeat(3, 1), torch.tensor([3])))
    assert_close(*(with_gradients(SoftmaxLoss()(e, TARGET[:1]), vector) for e in (one, three)))


def test_a_session_with_no_vector_is_refused():
    intents = Intents(torch.ones(3, 6), torch.tensor([1, 0, 2]))
    with pytest.raises(ValueError, match="at least one vector"):
        Encoding(intents.mean("dot"), torch.ones(9, 6), intents=intents).logits()


def test_a_gate_does_nothing_to_a_session_that_holds_every_item():
    bonus = Bonus(torch.zeros(3, dtype=torch.long), torch.arange(3), torch.zeros(3))
    plain = Encoding(torch.randn(1, 6, requires_grad=True), torch.randn(3, 6), bonus=bonus)
    gated, target = replace(plain, gate=torch.ones(1)), torch.tensor([1])
    assert_close(gated.logits(), plain.logits())
    assert_close(*(with_gradients(SoftmaxLoss()(e, target), plain.session) for e in (gated, plain)))


@pytest.mark.parametrize("parts", ["intents", "bonus gate"])
def test_a_loss_that_leaves_them_out_is_refused(parts):
    class Blind(torch.nn.Module):
        def forward(self, encoding, target):
            return SoftmaxLoss()(replace(encoding, intents=None, gate=None), target)

    encoding, _, _ = case(parts.split())
    Objective(SoftmaxLoss())(encoding, TARGET)
    with pytest.raises(sessgnn.SessgnnError, match=r"Use encoding\.logits"):
        Objective(Blind())(encoding, TARGET)


class EachClick(EmbeddingModel):
    def __init__(self, num_items: int, dim: int = 8):
        super().__init__(num_items, dim, ToClickSequence(20))

    def encode(self, x, graph):
        return Intents(x, graph.click_count)


def test_a_users_model_recommends_by_the_nearest_vector():
    options = ["loss=sampled_softmax", "loss.negatives=20", "trainer.max_steps=3", "baselines=none"]
    recommender = sessgnn.fit(random_log(100), EachClick, overrides=options)
    model, ids = recommender.trained.model, recommender.info.item_ids
    table = model.item_embedding.detach()
    expected = (table[[4, 9, 2]] @ table.T).amax(0)
    assert_close(model.scorer()(as_data([[7], [4, 9, 2]]))(slice(None))[1], expected)
    top = recommender.recommend([ids[4], ids[9], ids[2]], k=5)
    assert top.items == [ids[item] for item in expected.topk(5).indices]
