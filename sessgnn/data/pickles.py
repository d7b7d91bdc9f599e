"""Reads the pickled lists that the field's benchmarks come in, without running code from them."""

import pickle
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import Field, StrictInt, TypeAdapter, ValidationError

from sessgnn.data.prefixes import join_prefixes
from sessgnn.errors import SessgnnError

T = TypeVar("T")

_Id = Annotated[StrictInt, Field(ge=0, lt=2**63)]
_Session = Annotated[list[_Id], Field(min_length=1, fail_fast=True)]
_Sessions = Annotated[list[_Session], Field(min_length=1, fail_fast=True)]


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is refused")


def read_whole_sessions(path: Path) -> list[list[int]]:
    """Reads a list of sessions, such as ``all_train_seq.txt``."""
    return _as_sessions(path, _unpickle(path))


def read_prefixes_as_sessions(path: Path, min_prefix: int) -> list[list[int]]:
    """Reads a pair (prefixes, targets), such as ``test.txt``, as the sessions it was cut from."""
    return _join(path, _unpickle(path), min_prefix)[0]


def read_sessions_or_prefixes(path: Path) -> tuple[list[list[int]], int | None]:
    """Reads either kind. For prefixes, also returns the length of the shortest."""
    content = _unpickle(path)
    match content:
        case [[list(), *_], _]:
            return _join(path, content, None)
    return _as_sessions(path, content), None


def _as_sessions(path: Path, content: Any) -> list[list[int]]:
    return _check(path, content, TypeAdapter(_Sessions), "a list of sessions of item numbers")


def _join(path: Path, content: Any, min_prefix: int | None) -> tuple[list[list[int]], int]:
    pair = TypeAdapter(tuple[_Sessions, list[_Id]])
    prefixes, targets = _check(path, content, pair, "a pair of lists: prefixes and targets")
    if len(prefixes) != len(targets):
        raise SessgnnError(f"{path} has {len(prefixes)} prefixes but {len(targets)} targets.")
    return join_prefixes(prefixes, targets, lambda row: f"{path}, example {row + 1}", min_prefix)


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _PlainUnpickler(file).load()
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise SessgnnError(f"{path} is not a pickle of plain lists: {error}.") from None


def _check(path: Path, content: Any, shape: TypeAdapter[T], description: str) -> T:
    try:
        return shape.validate_python(content)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SessgnnError(
            f"{path} should hold {description}. At {list(fault['loc'])}: {fault['msg']}."
        ) from None
