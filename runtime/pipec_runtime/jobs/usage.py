"""Measures the memory and processor time of a script, or of a step in a worker process."""

import os
import resource
import sys
import time
from contextlib import suppress

from pipec_runtime.jobs.needs import Usage

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_FIRST_SAMPLE_SECONDS = 0.04
_LONGEST_INTERVAL_SECONDS = 1.0
# Reading the memory of a very large process is slow, so sampling is held to this share of the time.
_SAMPLING_SHARE = 0.02


class ScriptMeter:
    """The kernel's own peak falls short in two ways, so the script's processes are sampled too.

    It is that of the largest single process, which misses the rest of a pipeline. And on Linux it starts from the peak
    of the process that spawned the script, so it tells nothing unless it is above ours.
    """

    __slots__ = ("_leader", "_next_sample", "_peak", "_started")

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._peak = 0
        self._started = time.monotonic()
        self._next_sample = self._started + _FIRST_SAMPLE_SECONDS

    def sample_if_due(self) -> None:
        if (now := time.monotonic()) < self._next_sample:
            return
        cost = time.thread_time()
        self._peak = max(self._peak, _memory_of_group(self._leader, self._peak))
        cost = time.thread_time() - cost
        interval = min((now - self._started) / 4, _LONGEST_INTERVAL_SECONDS)
        self._next_sample = now + max(interval, min(cost / _SAMPLING_SHARE, now - self._started))

    def usage(self, reaped: resource.struct_rusage, idle_shell: int) -> Usage:
        """`idle_shell` is the memory that bash takes, which stands for a script that ended before any sample."""
        inherited = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if sys.platform == "linux" else 0
        largest = reaped.ru_maxrss * _RSS_UNIT if reaped.ru_maxrss > inherited else 0
        return Usage(max(self._peak, largest, idle_shell), round(reaped.ru_utime + reaped.ru_stime, 3))


class WorkerMeter:
    """Made in a worker process before a step. On Linux the peak starts afresh; elsewhere it is the worker's so far."""

    def __init__(self) -> None:
        with suppress(OSError), open("/proc/self/clear_refs", "wb", 0) as marks:
            marks.write(b"5")
        self._own = resource.getrusage(resource.RUSAGE_SELF)
        self._children = resource.getrusage(resource.RUSAGE_CHILDREN)

    def usage(self) -> Usage:
        own, children = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = sum(
            now.ru_utime + now.ru_stime - before.ru_utime - before.ru_stime
            for now, before in ((own, self._own), (children, self._children))
        )
        largest_child = children.ru_maxrss * _RSS_UNIT if children.ru_maxrss > self._children.ru_maxrss else 0
        return Usage(max(peak_of("self") or own.ru_maxrss * _RSS_UNIT, largest_child), round(seconds, 3))


def peak_of(process: int | str) -> int:
    """A live process's own peak, with nothing inherited, or 0 where the system does not tell."""
    with suppress(OSError, IndexError), open(f"/proc/{process}/status", "rb", 0) as status:
        return int(status.readall().partition(b"VmHWM:")[2].split(None, 1)[0]) * 1024
    return 0


def _memory_of_group(leader: int, peak: int) -> int:
    """Pages that several processes share count once. That is slow to find out, and matters only above the `peak`."""
    import psutil

    sizes = {}
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == leader or os.getsid(pid) == leader:
                process = psutil.Process(pid)
                sizes[process] = process.memory_info().rss
    if sys.platform == "linux" and sum(sizes.values()) > peak:
        largest = max(sizes.values())
        for process in sizes if len(sizes) > 1 else ():
            with suppress(psutil.Error):
                sizes[process] = process.memory_full_info().pss
        return max(sum(sizes.values()), largest)
    return sum(sizes.values())
