"""A saved model's folder: JSON and safetensors only, so that loading it runs no code."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import BaseModel, TypeAdapter, ValidationError
from torch import Tensor

from sessgnn.errors import SessgnnError
from sessgnn.files import staged, write_json
from sessgnn.models import Model, build_model

FORMAT_VERSION = 1

_MANIFEST, _ITEMS, _WEIGHTS = "model.json", "items.json", "weights.safetensors"
_POPULARITY = "_popularity"


class _Versioned(BaseModel):
    format_version: int


class _Manifest(_Versioned):
    model: dict[str, Any]
    trained_on: dict[str, str]
    sha256: dict[str, str]


@dataclass(frozen=True)
class TrainedModel:
    """All that it takes to recommend.

    Attributes:
        model: The network or the baseline.
        config: Its registry ``name`` and arguments.
        item_ids: The raw id of each item, in the order of the model's rows.
        popularity: Each item's clicks in training, for sessions with no known click.
        trained_on: The ``name`` and ``fingerprint`` of the data.
    """

    model: Model
    config: dict[str, Any]
    item_ids: list[str]
    popularity: Tensor
    trained_on: dict[str, str]

    def save(self, folder: Path) -> None:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise SessgnnError(f"{folder} already exists. Choose another place, or remove it.")
        tensors = {**self.model.state_dict(), _POPULARITY: self.popularity}
        contents = {
            _ITEMS: json.dumps(self.item_ids).encode(),
            _WEIGHTS: safetensors.torch.save(tensors),
        }
        manifest = _Manifest(
            format_version=FORMAT_VERSION,
            model=self.config,
            trained_on=self.trained_on,
            sha256={name: hashlib.sha256(data).hexdigest() for name, data in contents.items()},
        )
        with staged(folder) as draft:
            write_json(draft / _MANIFEST, manifest.model_dump())
            for name, data in contents.items():
                (draft / name).write_bytes(data)

    @classmethod
    def load(cls, folder: Path) -> "TrainedModel":
        manifest = _read_manifest(folder)
        try:
            item_ids = TypeAdapter(list[str]).validate_json(_read_checked(folder, _ITEMS, manifest))
            tensors = safetensors.torch.load(_read_checked(folder, _WEIGHTS, manifest))
            popularity = tensors.pop(_POPULARITY)
            # On the meta device, no memory is taken and no random number is drawn.
            with torch.device("meta"):
                model = build_model(manifest.model, len(item_ids))
            model.load_state_dict(tensors, assign=True)
        except (
            SessgnnError,
            OSError,
            KeyError,
            RuntimeError,
            ValueError,
            safetensors.SafetensorError,
        ) as error:
            raise SessgnnError(f"Cannot load the model in {folder}: {error}") from None
        return cls(model.eval(), manifest.model, item_ids, popularity, manifest.trained_on)


def _read_manifest(folder: Path) -> _Manifest:
    path = folder / _MANIFEST
    if not path.is_file():
        inner = folder / "model"
        hint = f" Did you mean {inner}?" if (inner / _MANIFEST).is_file() else ""
        raise SessgnnError(f"{folder} is not a saved model: there is no {path}.{hint}")
    text = path.read_bytes()
    try:
        version = _Versioned.model_validate_json(text).format_version
        if version > FORMAT_VERSION:
            raise SessgnnError(
                f"{folder} has model format {version}, and this sessgnn reads up to "
                f"{FORMAT_VERSION}. Upgrade sessgnn."
            )
        return _Manifest.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
        raise SessgnnError(f"{path} is damaged ({cause}). Restore it from a copy.") from None


def _read_checked(folder: Path, name: str, manifest: _Manifest) -> bytes:
    data = (folder / name).read_bytes()
    if hashlib.sha256(data).hexdigest() != manifest.sha256.get(name):
        raise SessgnnError(f"{name} is damaged, or is another model's. Restore it from a copy.")
    return data
