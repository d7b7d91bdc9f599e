"""Each public layer under torch.compile(fullgraph=True, dynamic=True), checked against eager."""

import torch
from torch.testing import assert_close

from benchmarks.contenders import sample_batch
from benchmarks.layer_cases import CASES, Inputs
from benchmarks.layers import DIM, both_passes
from benchmarks.results import Rows
from benchmarks.timing import milliseconds


def measure(rounds: int) -> Rows:
    inputs, rows = Inputs(sample_batch(1024), DIM), []
    for name, (make, arguments_for) in CASES.items():
        torch.compiler.reset()
        layer, arguments = make(DIM), arguments_for(inputs)
        compiled = torch.compile(layer, fullgraph=True, dynamic=True)
        assert_close(compiled(*arguments), layer(*arguments), atol=1e-3, rtol=1e-3)
        eager, fused = (milliseconds(both_passes(f, arguments), rounds) for f in (layer, compiled))
        rows.append({"Layer": f"`{name}`", "Eager ms": eager, "Compiled ms": fused})
        print(rows[-1], flush=True)
    return rows
