"""What must hold for every model."""

import pytest
import torch
from torch.testing import assert_close

from sessgnn.data import ClickLog
from sessgnn.evaluation import ModelScorer, rank_examples
from sessgnn.models import MODELS, build_model
from sessgnn.training import fit
from tests.helpers import as_data, recipe_of

VARIANTS = [
    *(f"model={name}" for name in MODELS),
    "model/layer=ggnn",
    "model/layer=self_attention",
    "experiment=sgnn_hn_paper",
    "loss=binary",
]
pytestmark = pytest.mark.parametrize("variant", VARIANTS)


def test_scores_do_not_depend_on_the_rest_of_the_batch(variant):
    scorer = ModelScorer(build_model(recipe_of(variant).model, 60))
    alone = scorer(as_data([[1, 2]]))(slice(None))[0]
    for neighbour in ([1, 2, 3], list(range(50))):
        beside = scorer(as_data([neighbour, [1, 2], neighbour]))(slice(None))[1]
        assert_close(beside, alone, atol=1e-5, rtol=0)


def test_every_parameter_learns(variant):
    recipe = recipe_of(variant)
    model = build_model(recipe.model, 60)
    encoding = model(model.transform(as_data([[1, 2, 3, 2], [4], [5, 6, 7]])))
    recipe.build_loss()(encoding, torch.tensor([7, 8, 9])).backward()
    idle = [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()]
    assert idle == []


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_memorises_twenty_transitions(variant, precision):
    transitions = [[item, (7 * item + 3) % 20] for item in range(20)]
    log = ClickLog.from_lists(transitions * 128, transitions)
    recipe = recipe_of(variant, f"precision={precision}", "protocol=full", "optimizer.lr=0.02")
    fitted = fit(recipe, log)
    examples = log.examples("test", fitted.item_ids)
    ranks = rank_examples(ModelScorer(fitted.model), examples, fitted.popularity)
    assert ranks.tolist() == [1] * 20
