"""What a run needs to go on after its last whole epoch. Tensors and JSON, so it holds no code."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from sessgnn.errors import SessgnnError
from sessgnn.files import staged
from sessgnn.runs import refuse_changed_data

FORMAT_VERSION = 1
_PARTS = ("weights", "optimizer", "best")
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Epoch:
    """One epoch's record. ``train`` has each loss term's mean; ``seconds`` omits validation."""

    epoch: int
    train: dict[str, float]
    examples: int
    seconds: float
    valid: dict[str, float]
    valid_seconds: float


@dataclass
class Checkpoint:
    """Every epoch seeds its own random numbers, so none of their state is kept.

    Attributes:
        fingerprint: Of the data.
        history: The epochs so far.
        weights: After the latest epoch.
        optimizer: Its state then, keyed ``PARAMETER_NUMBER.NAME``.
        best: The weights of the best epoch.
        best_ranks: That epoch's validation ranks.
    """

    fingerprint: str
    history: list[Epoch] = field(default_factory=list)
    weights: Tensors = field(default_factory=dict)
    optimizer: Tensors = field(default_factory=dict)
    best: Tensors = field(default_factory=dict)
    best_ranks: Tensor | None = None

    def save(self, path: Path) -> None:
        parts = {part: getattr(self, part) for part in _PARTS}
        best_is_latest = self.best is self.weights
        if best_is_latest:
            del parts["best"]
        tensors = {f"{part}/{key}": value for part in parts for key, value in parts[part].items()}
        if self.best_ranks is not None:
            tensors["best_ranks"] = self.best_ranks
        record = {
            "format_version": FORMAT_VERSION,
            "fingerprint": self.fingerprint,
            "history": [asdict(epoch) for epoch in self.history],
            "best_is_latest": best_is_latest,
        }
        with staged(path) as draft:
            safetensors.torch.save_file(tensors, draft, {"record": json.dumps(record)})

    @classmethod
    def load(cls, path: Path | None, fingerprint: str) -> "Checkpoint":
        """An empty one if there is no file."""
        if path is None or not path.exists():
            return cls(fingerprint)
        try:
            with safetensors.safe_open(path, "pt") as file:
                record = json.loads(file.metadata()["record"])
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            _check(record, fingerprint, path)
            history = [Epoch(**epoch) for epoch in record["history"]]
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise SessgnnError(f"{path} is damaged ({error}). Remove it to start again.") from None
        weights, optimizer, best = (
            {key.split("/", 1)[1]: value for key, value in tensors.items() if key.startswith(part)}
            for part in (f"{part}/" for part in _PARTS)
        )
        best = weights if record["best_is_latest"] else best
        return cls(fingerprint, history, weights, optimizer, best, tensors.get("best_ranks"))


def _check(record: dict[str, Any], fingerprint: str, path: Path) -> None:
    if record["format_version"] > FORMAT_VERSION:
        raise SessgnnError(f"{path} is from a later sessgnn. Upgrade to continue that run.")
    refuse_changed_data(path.parent, record["fingerprint"], fingerprint)
