from dataclasses import dataclass

from pydantic import PositiveInt

from sessgnn.compute import Accelerator


@dataclass(frozen=True)
class EvaluationSettings:
    """The options of ``conf/evaluate.yaml`` besides the data."""

    accelerator: Accelerator
    eval_batch_size: PositiveInt
