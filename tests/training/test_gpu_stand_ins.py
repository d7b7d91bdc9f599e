"""What can be shown of a GPU without one: on meta tensors, or by watching the operators."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import sessgnn
from sessgnn.info import DatasetInfo
from sessgnn.nn import GatedSessionConv
from sessgnn.transforms.indexing import at_positions
from tests.helpers import NEURAL, TINY, as_data, observing, recipe_of

READS_A_SIZE = {"_local_scalar_dense", "nonzero", "_unique2", "bincount", "masked_select"}


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.dtypes, self.syncs = {}, 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name, kwargs = operator.__name__.split(".")[0], kwargs or {}
        self.dtypes[name] = getattr(args[0], "dtype", None) if args else None
        self.syncs += (
            name in READS_A_SIZE
            or (name == "repeat_interleave" and kwargs.get("output_size") is None)
            or (name == "index" and any(i is not None and i.dtype == torch.bool for i in args[1]))
        )
        return operator(*args, **kwargs)


def test_a_position_tables_gradient_is_summed_in_fp32():
    table = torch.empty(5, 4, device="meta", requires_grad=True)
    position = torch.zeros(999, dtype=torch.long, device="meta")
    rows = at_positions(table, position, torch.bfloat16)
    with Operators() as seen:
        rows.sum().backward()
    assert (rows.dtype, seen.dtypes["index_add"]) == (torch.bfloat16, torch.float32)


def test_the_gated_layer_is_traced_without_the_fused_cell(monkeypatch):
    layer, inputs = GatedSessionConv(8), (torch.randn(3, 8), torch.tensor([[0, 1], [1, 2]]))
    expected = layer(*inputs)
    monkeypatch.setattr(torch.nn.GRUCell, "forward", None)
    torch.testing.assert_close(torch.export.export(layer, inputs).module()(*inputs), expected)


def test_a_run_on_the_cpu_leaves_the_callers_cuda_generator_alone(monkeypatch):
    for name in ("manual_seed", "manual_seed_all"):
        monkeypatch.setattr(torch.cuda, name, lambda _: pytest.fail("reseeded"))
    sessgnn.train(*TINY, "trainer.max_steps=1")


@pytest.mark.parametrize("name", NEURAL)
def test_graphs_are_built_on_the_host_so_a_step_seldom_waits_for_the_device(name):
    recipe = recipe_of(f"model={name}", "loss=softmax", "aux=none")
    model, objective = recipe.build(DatasetInfo.of_size(50))
    sessions = as_data(observing(model, 50)[:20])
    assert model.to_graph_on(torch.device("meta"), sessions).x.is_meta
    assert sessions.clicks.is_cpu
    graph = model.to_graph(sessions)
    model.shares_vectors = False  # Only a CPU looks for them.
    with Operators() as seen:
        objective(model(graph), torch.arange(20))["loss"].backward()
    assert seen.syncs <= 4
