"""The error that users see as a message instead of a traceback."""


class SessgnnError(Exception):
    """A fault in the user's options, data or files. The message names the cause."""

    @classmethod
    def from_hydra(cls, error: Exception) -> "SessgnnError":
        return cls(str(error).split("\nConfig search path:")[0].strip())
