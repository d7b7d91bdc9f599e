"""The error that users see as a message instead of a traceback."""


class SessgnnError(Exception):
    """A fault in the user's options, data or files. The message names the cause."""
