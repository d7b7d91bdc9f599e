"""Reads the pickled lists that the field's benchmarks come in, without running code from them."""

import pickle
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import Field, StrictInt, TypeAdapter, ValidationError

from sessgnn.errors import SessgnnError

T = TypeVar("T")

_Id = Annotated[StrictInt, Field(ge=0, lt=2**63)]
_Session = Annotated[list[_Id], Field(min_length=1, fail_fast=True)]
_Sessions = Annotated[list[_Session], Field(min_length=1, fail_fast=True)]


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is refused")


def read_sessions(path: Path) -> list[list[int]]:
    """Reads a list of sessions, such as ``all_train_seq.txt``."""
    return _read(path, TypeAdapter(_Sessions), "a list of sessions, each a list of item numbers")


def read_prefixes_as_sessions(path: Path, min_prefix: int) -> list[list[int]]:
    """Reads a pair (prefixes, targets), such as ``test.txt``, as the sessions it was cut from."""
    prefixes, targets = _read(
        path, TypeAdapter(tuple[_Sessions, list[_Id]]), "a pair of lists: prefixes and targets"
    )
    if len(prefixes) != len(targets):
        raise SessgnnError(f"{path} has {len(prefixes)} prefixes but {len(targets)} targets.")

    sessions: list[list[int]] = []
    row = 0
    while row < len(prefixes):
        session = [*prefixes[row], targets[row]]
        cuts = range(len(session) - 1, min_prefix - 1, -1)
        rows = slice(row, row + len(cuts))
        if (
            not cuts
            or targets[rows] != [session[cut] for cut in cuts]
            or any(
                prefix != session[:cut] for prefix, cut in zip(prefixes[rows], cuts, strict=True)
            )
        ):
            raise SessgnnError(
                f"{path}, example {row + 1}: expected every prefix of this session, longest "
                f"first, down to data.min_prefix={min_prefix} clicks."
            )
        sessions.append(session)
        row = rows.stop
    return sessions


def _read(path: Path, shape: TypeAdapter[T], description: str) -> T:
    with path.open("rb") as file:
        try:
            content: Any = _PlainUnpickler(file).load()
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise SessgnnError(f"{path} is not a pickle of plain lists: {error}.") from None
    try:
        return shape.validate_python(content)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SessgnnError(
            f"{path} should hold {description}. At {list(fault['loc'])}: {fault['msg']}."
        ) from None
