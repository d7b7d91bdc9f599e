"""Tables and plots of many runs. Imports neither torch nor Hydra."""

from sessgnn.report.formats import FORMATS, render
from sessgnn.report.frame import load_results
from sessgnn.report.loading import Run, load_runs
from sessgnn.report.paper import paper_table
from sessgnn.report.rows import Row, group_runs
from sessgnn.report.tables import Table, breakdown_table, summary_table

__all__ = [
    "FORMATS",
    "Row",
    "Run",
    "Table",
    "breakdown_table",
    "group_runs",
    "load_results",
    "load_runs",
    "paper_table",
    "render",
    "summary_table",
]
