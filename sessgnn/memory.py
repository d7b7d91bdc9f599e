"""How much memory this process may take."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_limit() -> int:
    """In bytes: the machine's, or less under a container, a Slurm job or ``ulimit -v``."""
    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    for file in _cgroup_files():
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            limits.append(int(file.read_text()))
    return min(limit for limit in limits if limit > 0)


def _cgroup_files() -> list[Path]:
    """Of this process's group and each above it, in either version of cgroups."""
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            files += [_CGROUPS / controllers / part / name for part in (group, *group.parents)]
    return files
