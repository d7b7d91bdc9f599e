from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, ModuleDict

from sessgnn.compute import Encoding
from sessgnn.errors import SessgnnError
from sessgnn.losses.sampled_softmax import Sample


class Objective(Module):
    """The recommendation loss plus weighted auxiliary losses.

    Every loss is a module called as ``loss(encoding, target)``. It returns a scalar, or a dict with
    that as ``"loss"`` and other scalars to log. It may also have these methods:

    - ``check(model)`` raises a ``ValueError`` if it cannot train that model.
    - ``draw(certain, generator)``, in the main loss, gives the :class:`Sample` that a step scores.
    - ``observe_topics(topics)``, there too, takes each item's topic if batches are grouped by them.
    - ``bytes_per_item(model, rows, entry_bytes)`` gives its memory for each item that it scores.

    Args:
        main: The recommendation loss.
        auxiliary: By name, a weight and a loss. Those of weight 0 never run.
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
        self._is_checked = False

    @property
    def samples(self) -> bool:
        """Whether a step scores only a sample of the catalogue."""
        return hasattr(self.main, "draw")

    def draw(self, certain: Tensor, generator: torch.Generator) -> Sample:
        return _method(self.main, "draw")(certain, generator)

    def observe_topics(self, topics: Tensor) -> None:
        _method(self.main, "observe_topics")(topics)

    def check(self, model: Any) -> None:
        """Raises a ``ValueError`` unless every loss can train ``model``."""
        if self.samples and not model.takes_samples:
            raise ValueError("it cannot score a sample of the items. Use loss=softmax")
        for loss in (self.main, *self.auxiliary.values()):
            _method(loss, "check")(model)

    def bytes_per_item(self, model: Any, rows: int, entry_bytes: int) -> int:
        """A lower bound, for a batch of ``rows`` sessions."""
        fewer = min(self.sessions or rows, rows)
        losses = [(self.main, rows), *((loss, fewer) for loss in self.auxiliary.values())]
        return sum(_method(loss, "bytes_per_item")(model, n, entry_bytes) for loss, n in losses)

    def forward(self, encoding: Encoding, target: Tensor) -> dict[str, Tensor]:
        """The total as ``"loss"``; with auxiliary losses, also each term before weighting."""
        total, logged = self._run_main(encoding, target)
        if not self.weights:
            return {"loss": total, **logged}
        terms = {"loss": total, "recommendation": total, **logged}
        encoding, target = encoding.first(self.sessions), target[: self.sessions]
        for name, loss in self.auxiliary.items():
            value, logged = _run(loss, encoding, target)
            for key, entry in {name: value, **logged}.items():
                terms[f"{name}.{key}" if key in terms else key] = entry
            total = total + self.weights[name] * value
        return terms | {"loss": total}

    def _run_main(self, encoding: Encoding, target: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The first time, it also sees that what ranking adds to the logits is trained."""
        if self._is_checked or not torch.is_grad_enabled():
            return _run(self.main, encoding, target)
        self._is_checked, bonus, interaction = True, encoding.bonus, encoding.interaction
        is_ignored = interaction is not None

        def watched(items: Tensor) -> Tensor:
            nonlocal is_ignored
            is_ignored = False
            return interaction(items)  # type: ignore[misc]

        # A copy, as the vectors also reach the loss through their summary.
        if (intents := encoding.intents) is not None:
            intents = replace(intents, vectors=intents.vectors.clone())
        seen = replace(encoding, interaction=interaction and watched, intents=intents)
        total, logged = _run(self.main, seen, target)
        parts = (bonus and bonus.value, encoding.gate, intents and intents.vectors)
        if learned := [part for part in parts if isinstance(part, Tensor) and part.requires_grad]:
            gradients = torch.autograd.grad(total, learned, retain_graph=True, allow_unused=True)
            is_ignored |= any(gradient is None for gradient in gradients)
        if is_ignored:
            raise SessgnnError(
                f"{type(self.main).__name__} leaves out what the model's head, gate, intents or "
                "target attention add to the logits, which would then rank untrained. Use "
                "encoding.logits()."
            )
        return total, logged


def _method(loss: Module, name: str) -> Any:
    return getattr(loss, name, lambda *_: 0)


def _run(loss: Module, encoding: Encoding, target: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    result = loss(encoding, target)
    logged = dict(result) if isinstance(result, Mapping) else {"loss": result}
    value = logged.pop("loss", None)
    if not isinstance(value, Tensor) or value.numel() != 1:
        raise SessgnnError(
            f"{type(loss).__name__} must return a tensor of one number, or a dict that has one "
            'under "loss"'
        )
    return value.reshape(()), {
        key: torch.as_tensor(entry, device=value.device).reshape(())
        for key, entry in logged.items()
    }
