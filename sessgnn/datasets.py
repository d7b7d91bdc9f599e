"""Any ``data=`` as a PyG dataset."""

import os
from collections.abc import Callable
from typing import Any, Literal

from torch_geometric.data import Data, Dataset

from sessgnn.composition import compose_command, with_options
from sessgnn.data import ProtocolSettings, build_source
from sessgnn.errors import SessgnnError
from sessgnn.options import build
from sessgnn.transforms import SessionData


class SessionDataset(Dataset):
    """An element for each prefix of each session, as ``SessionData(clicks, length, y)``.

    Item ids are indices into ``info.item_ids``, the items of the training sessions. Any other item
    leaves a prefix, and as a target is ``y = -1``, which is a miss. A prefix with no known click
    can make no graph, so it is left out and counted in ``num_left_out``: add that to a metric's
    denominator.

    Args:
        name: A choice of ``data=``, such as ``"tmall"`` or ``"file"``.
        split: ``"train"``, ``"test"``, or with ``protocol="holdout"`` also ``"valid"``.
        transform: Applied to each element as it is read, such as ``ToStarGraph(20)``.
        protocol: ``"holdout"`` takes the validation sessions out of training. That changes the
            catalogue, so give all splits the same.
        config_dir: A folder of your own configs.
        **data_options: The keys of ``data``, such as ``path="clicks.csv"``.

    Attributes:
        info: The :class:`DatasetInfo` of the training sessions.
        sessions: The training sessions, whole, for ``model.observe`` or a global graph.
        examples: This split's, for ``SessionLoader``, which builds whole batches far faster.
    """

    def __init__(
        self,
        name: str,
        split: Literal["train", "valid", "test"] = "train",
        transform: Callable[[Data], Data] | None = None,
        *,
        protocol: Literal["full", "holdout"] = "full",
        config_dir: str | os.PathLike[str] | None = None,
        **data_options: Any,
    ) -> None:
        super().__init__(transform=transform)
        config = compose_command("prepare", [f"data={name}", f"protocol={protocol}"], config_dir)
        fraction = build(ProtocolSettings, config["protocol"], "protocol").valid_fraction
        if split not in ("train", "test", *(["valid"] if fraction else [])):
            raise SessgnnError(
                f"There is no split {split!r}: choose 'train' or 'test', or with "
                "protocol='holdout' also 'valid'."
            )
        log = build_source(with_options(config["data"], data_options)).load().hold_out(fraction)
        self.name, self.split, self.info = name, split, log.info()
        self.sessions = log.sessions("train", self.info)
        examples = log.examples(split, self.info)
        self.examples = examples.select(examples.end > examples.start)
        self.num_left_out = len(examples) - len(self.examples)

    def len(self) -> int:
        return len(self.examples)

    def get(self, idx: int) -> SessionData:
        return self.examples.select(slice(idx, idx + 1)).to_data()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, split={self.split!r}, examples={len(self)})"
