"""The ``sessgnn`` command. Each subcommand imports torch only once it needs it."""

from sessgnn.cli.main import main

__all__ = ["main"]
