from collections.abc import Mapping

from torch import Tensor
from torch.nn import Module, ModuleDict

from sessgnn.compute import Encoding


class Objective(Module):
    """The recommendation loss plus weighted auxiliary losses.

    Args:
        main: Maps an ``Encoding`` and targets to a loss.
        auxiliary: By name, a weight and a module. The module maps ``Views`` and targets to a dict
            with its ``"loss"`` and anything else worth logging. Those of weight 0 never run.
        sessions: Auxiliary losses see only the first so many sessions of a batch. Default: all.
    """

    def __init__(
        self,
        main: Module,
        auxiliary: Mapping[str, tuple[float, Module]] | None = None,
        sessions: int | None = None,
    ) -> None:
        super().__init__()
        active = {name: term for name, term in (auxiliary or {}).items() if term[0]}
        self.main = main
        self.weights = {name: weight for name, (weight, _) in active.items()}
        self.auxiliary = ModuleDict({name: loss for name, (_, loss) in active.items()})
        self.sessions = sessions

    def forward(self, encoding: Encoding, target: Tensor) -> dict[str, Tensor]:
        """The total as ``"loss"``; with auxiliary losses, also each term before weighting."""
        total = self.main(encoding, target)
        if not self.weights:
            return {"loss": total}
        if encoding.views is None:
            raise ValueError("auxiliary losses need a model with two views")
        terms = {"recommendation": total}
        target = target[: self.sessions]
        views = encoding.views(target.size(0))
        for name, loss in self.auxiliary.items():
            logged = loss(views, target)
            terms[name] = logged.pop("loss")
            terms.update(logged)
            total = total + self.weights[name] * terms[name]
        return {"loss": total, **terms}
