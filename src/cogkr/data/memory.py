"""How much memory this process may use, so that a job that cannot fit is refused before it starts."""

from __future__ import annotations

import math
import os
from pathlib import Path

from cogkr.errors import CogKRError

_CGROUPS = Path("/sys/fs/cgroup")
_CGROUP_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}
_SMALL = 2e8  # bytes; a job under this is not worth asking the system about


def memory_limit() -> float:
    """In bytes: `COGKR_MEMORY` (in GB), or else the least of the machine's, the container's and `ulimit -v`'s."""
    if given := os.environ.get("COGKR_MEMORY"):
        if not given.replace(".", "", 1).isdecimal() or not float(given):
            raise CogKRError(f"COGKR_MEMORY takes a number of gigabytes, such as 12, not {given!r}")
        return float(given) * 1e9
    import psutil

    limit = min(psutil.virtual_memory().total, _cgroup_limit()) / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if psutil.LINUX and (addresses := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        held = psutil.Process().memory_info()
        limit = min(limit, addresses - (held.vms - held.rss))
    return limit


def _cgroup_limit(listing: Path = Path("/proc/self/cgroup")) -> float:
    """A limit on any group above this process's own binds it too."""
    limits = [math.inf]
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _CGROUP_FILES:
            (mount, name), own = _CGROUP_FILES[controller], Path(group.lstrip("/"))
            files = [_CGROUPS / mount / folder / name for folder in (own, *own.parents)]
            limits += [float(file.read_text().replace("max", "inf")) for file in files if file.exists()]
    return min(limits)


def fits(need: float) -> bool:
    return need < _SMALL or need <= memory_limit()


def too_large(job: str, need: float, advice: str) -> CogKRError:
    sizes = f"about {need / 1e9:,.1f} GB of memory, and this process may use {memory_limit() / 1e9:,.1f} GB"
    return CogKRError(f"{job} needs {sizes}; {advice}")
