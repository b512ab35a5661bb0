"""The cores and memory that this process may use: in a container or a job, less than there is."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def core_count() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *_core_quotas()])


def memory_bytes() -> int:
    import psutil

    limits = (*_settings("", "memory.max"), *_settings("memory", "memory.limit_in_bytes"))
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


@cache
def _core_quotas() -> list[int]:
    return [math.ceil(quota / period) for quota, period in _settings("", "cpu.max")]


def _settings(controller: str, name: str) -> Iterator[list[int]]:
    """The numbers in that file of our control group and of each above it, unless it says `max`."""
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents) if controllers == controller else ():
                with suppress(OSError, ValueError):
                    yield list(map(int, (_GROUPS / controller / level / name).read_text().split()))
