"""Measures in a fresh process, where peak memory means something. Linux only."""

import multiprocessing
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

T = TypeVar("T")

_STATUS = "/proc/self/status"


def peak_mib(status: str | None = None) -> float:
    """Of this process, or of the one with that status."""
    return int(re.findall(r"VmHWM:\s*(\d+)", status or Path(_STATUS).read_text())[-1]) / 1024


def isolated(work: Callable[..., T], *arguments: Any) -> T:
    """``work(*arguments)`` in a process that has done nothing but import sessgnn."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sessgnn.api"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(work, *arguments).result()


def run_python(code: str, *arguments: str) -> tuple[float, float]:
    """The seconds and the peak MiB of a whole Python process."""
    started = perf_counter()
    command = [sys.executable, "-c", f"{code}\nprint(open({_STATUS!r}).read())", *arguments]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return perf_counter() - started, peak_mib(output)
