"""What must hold for every model."""

import pytest
import torch
from torch.testing import assert_close

from sessgnn.data import ClickLog
from sessgnn.evaluation import ModelScorer, rank_examples
from sessgnn.models import MODELS, build_model
from sessgnn.recommender import Recommender, TrainedModel
from sessgnn.training import fit
from tests.helpers import as_data, observing, recipe_of

VARIANTS = [
    *(f"model={name}" for name in MODELS),
    "model/layer=ggnn",
    "model/layer=self_attention",
    "experiment=sgnn_hn_paper",
    "loss=binary",
    "model=cotrec model/layer=hypergraph",
    "experiment=cotrec_paper",
    "experiment=dhcn_paper",
]
pytestmark = pytest.mark.parametrize("variant", VARIANTS)


def test_scores_do_not_depend_on_the_rest_of_the_batch(variant):
    model = build_model(recipe_of(*variant.split()).model, 60)
    observing(model, 60)
    scorer = ModelScorer(model)
    alone = scorer(as_data([[1, 2]]))(slice(None))[0]
    for neighbour in ([1, 2, 3], list(range(50))):
        beside = scorer(as_data([neighbour, [1, 2], neighbour]))(slice(None))[1]
        assert_close(beside, alone, atol=1e-5, rtol=0)


def test_every_parameter_learns(variant):
    recipe = recipe_of(*variant.split())
    model = build_model(recipe.model, 60)
    observing(model, 60)
    encoding = model(model.transform(as_data([[1, 2, 3, 2], [4], [5, 6, 7]])))
    recipe.build_objective()(encoding, torch.tensor([7, 8, 9]))["loss"].backward()
    idle = [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()]
    assert idle == []


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_memorises_twenty_transitions(variant, precision):
    # One cycle. A hypergraph gives two items that only follow each other the same neighbours,
    # and the default readout then fails to tell them apart.
    transitions = [[item, (item + 7) % 20] for item in range(20)]
    log = ClickLog.from_lists(transitions * 128, transitions)
    recipe = recipe_of(
        *variant.split(),
        f"precision={precision}",
        "protocol=full",
        "optimizer.lr=0.02",
        "trainer.max_epochs=5",
        "optimizer/schedule=constant",
    )
    if recipe.model.get("values") == "inputs":
        recipe.model["values"] = "positioned"  # The authors' readout cannot: see test_two_view.py.
    fitted = fit(recipe, log)
    examples = log.examples("test", fitted.item_ids)
    ranks = rank_examples(ModelScorer(fitted.model), examples, fitted.popularity)
    assert ranks.tolist() == [1] * 20


def test_a_saved_model_recommends_the_same_with_no_data(variant, tmp_path):
    """With a catalogue of 15 items, and a last batch of one example."""
    log = ClickLog.from_lists([[item % 15, item * item % 15] for item in range(129)], [[1, 2]])
    recipe = recipe_of(*variant.split(), "protocol=full")
    fitted = fit(recipe, log)
    before = Recommender(
        TrainedModel(fitted.model, recipe.model, fitted.item_ids, fitted.popularity, {})
    )
    before.save(tmp_path / "saved")
    after = Recommender.load((tmp_path / "saved").rename(tmp_path / "moved"))
    assert after.recommend([3, 9, 3]) == before.recommend([3, 9, 3])
    assert len(after.recommend([3]).items) == 15


def test_a_seed_fixes_the_weights_whatever_the_test_sessions(variant):
    train = torch.randint(30, (100, 4)).tolist()
    first, second = (
        fit(recipe_of(*variant.split()), ClickLog.from_lists(train, test))
        for test in ([[1, 2]], [[99, 3, 98]] * 9)
    )
    assert (first.item_ids, first.chosen.valid) == (second.item_ids, second.chosen.valid)
    assert_close(first.model.state_dict(), second.model.state_dict(), atol=0, rtol=0)
