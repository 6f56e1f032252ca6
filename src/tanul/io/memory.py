"""How much memory this process may use. What is free just now plays no part, so runs repeat."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from tanul.errors import TanulError

RESERVE = 600 * 2**20  # for Python, the libraries and their threads
GROUPS, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def room_for_data(processes: int = 1) -> float:
    """The bytes that one of so many processes can comfortably spend on its data."""
    if given := os.environ.get("TANUL_MEMORY_MB"):
        if not given.isdecimal():
            raise TanulError(f"TANUL_MEMORY_MB is a whole number of megabytes, not {given!r}.")
        return int(given) * 2**20
    import psutil  # type: ignore[import-untyped]

    shared = min([0.75 * int(psutil.virtual_memory().total), *_group_limits()])
    limit = min([shared / processes, *_own_limits()])
    return max(limit - RESERVE, limit / 16)


def _own_limits() -> list[int]:
    """Those of `ulimit -d` and `ulimit -v`. Threads reserve many addresses that they never use."""
    if sys.platform == "win32":
        return []
    import resource

    data, addresses = (resource.getrlimit(k)[0] for k in (resource.RLIMIT_DATA, resource.RLIMIT_AS))
    return [limit for limit in (data, addresses // 2) if limit > 0]


def _group_limits() -> Iterator[int]:
    """Those of a container or a batch job: of its control group, and of the groups above that."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # versions 1 and 2
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            file = GROUPS / controllers / folder / name
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdecimal():
                yield int(text)
