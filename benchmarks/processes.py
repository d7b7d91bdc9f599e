"""Measures in a fresh process, where peak memory means something. Linux only."""

import multiprocessing
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

T = TypeVar("T")


def peak_mib() -> float:
    """Of this process."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def isolated(work: Callable[..., T], *arguments: Any) -> T:
    """``work(*arguments)`` in a process that has done nothing but import sessgnn."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sessgnn.api"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(work, *arguments).result()


def run_python(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak MiB of a whole Python process."""
    started = perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(errors.decode())
    return perf_counter() - started, usage.ru_maxrss / 1024
