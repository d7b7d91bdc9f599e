"""Files to sessions, and sessions to batches."""

from sessgnn.data.click_log import ClickLog, identity_of
from sessgnn.data.examples import Examples
from sessgnn.data.loader import SessionLoader
from sessgnn.data.log_file import LogFile
from sessgnn.data.options import ReadOptions
from sessgnn.data.protocol import ProtocolSettings
from sessgnn.data.sessions import read_sessions
from sessgnn.data.sources import SOURCES, DataSource, build_source, every_click

__all__ = [
    "SOURCES",
    "ClickLog",
    "DataSource",
    "Examples",
    "LogFile",
    "ProtocolSettings",
    "ReadOptions",
    "SessionLoader",
    "build_source",
    "every_click",
    "identity_of",
    "read_sessions",
]
