"""The checks on a log. Each mends one habit of exports, or refuses where that would be a guess, and
says in the ``Report`` what it did. ``data.keep`` switches them off by name."""

from sessgnn.data.checks.rows import RowChecks
from sessgnn.data.checks.sessions import SessionChecks

__all__ = ["RowChecks", "SessionChecks"]
