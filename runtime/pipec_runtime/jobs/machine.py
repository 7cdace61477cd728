"""The cores, memory and GPUs that this process may use, which a container or a batch job's allocation may limit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from itertools import takewhile
from math import ceil
from pathlib import Path

from msgspec import Struct

GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"


class Machine(Struct, frozen=True):
    """`memory` is in bytes, and `gpus` holds the names by which `CUDA_VISIBLE_DEVICES` knows them."""

    cores: int
    memory: int
    gpus: tuple[str, ...] = ()


def this_machine() -> Machine:
    return Machine(usable_cores(), usable_memory(), usable_gpus())


def usable_cores(root: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _cgroups("cpu", root):
        match _numbers(folder, "cpu.max") or _numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                limits.append(ceil(quota / period))
    return min(limits)


def usable_memory(root: Path = Path("/")) -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups("memory", root):
        limits += _numbers(folder, "memory.max") or _numbers(folder, "memory.limit_in_bytes")
    return min(limits)


def usable_gpus() -> tuple[str, ...]:
    """With no variable, CUDA numbers all devices from 0. With one, it stops at the first name that is not valid."""
    if (visible := os.environ.get(GPU_VARIABLE)) is None:
        return tuple(map(str, range(len(glob("/dev/nvidia[0-9]*")))))
    names = (name.strip() for name in visible.split(","))
    return tuple(dict.fromkeys(takewhile(lambda name: name.isdecimal() or name.startswith(("GPU-", "MIG-")), names)))


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """The folders of this process's group and of those above it, in both versions of cgroups.

    A container may have its own group mounted as the top one, and then only that folder exists.
    """
    with suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents))


def _numbers(folder: Path, *files: str) -> list[int]:
    """Empty if a file is missing, or says `max`."""
    try:
        return [int(word) for name in files for word in (folder / name).read_bytes().split()]
    except (OSError, ValueError):
        return []
