from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveFloat

from sessgnn.errors import SessgnnError


@dataclass(frozen=True)
class ProtocolSettings:
    """Which sessions validate a run, and whether it is then tested."""

    name: str
    valid_fraction: Annotated[float, Field(ge=0, lt=1)]
    test: bool
    max_valid_scores: PositiveFloat = 1e11
    exclude_seen: bool = False
    refit: bool = False

    def __post_init__(self) -> None:
        # Results are compared by this name, so it must not mislead.
        if self.name != ("holdout" if self.valid_fraction else "full"):
            raise SessgnnError(
                f"protocol.valid_fraction={self.valid_fraction} does not fit protocol={self.name}: "
                "holdout needs a share above 0, and full needs 0."
            )
