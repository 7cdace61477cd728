"""The cluster that a run starts for itself: a scheduler and a worker in one process, on loopback.

One worker is enough, as each step gets a process of its own there. The cluster leads a process group, as scripts do,
so it ends when the run's process dies.
"""

import os
import tempfile
from collections.abc import Iterable
from typing import Any

from pipec_model.errors import PipecError
from pipec_runtime.jobs.process_groups import EXTRA_DESCRIPTOR, ProcessGroup

_LOOPBACK = "127.0.0.1"


class LocalCluster:
    def __init__(self, placements: Iterable[str]) -> None:
        self._group = ProcessGroup()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        reader, writer = os.pipe()
        self._announced = open(reader)  # noqa: SIM115
        with open(writer, "wb", 0):
            self._pid = self._group.start_python(
                __name__, f"serve({sorted(placements)!a})", self._printed.fileno(), writer
            )

    def address(self) -> str:
        """Wait until the worker has joined the scheduler."""
        if address := self._announced.read():
            return address
        self._printed.seek(0)
        last_line = self._printed.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise PipecError("input_invalid", f"the local Dask cluster did not start: {last_line}")

    def close(self) -> None:
        self._group.end()
        os.waitpid(self._pid, 0)
        self._announced.close()
        self._printed.close()


def serve(placements: list[str]) -> None:
    """The program of that process."""
    import asyncio

    import dask.config
    from distributed import Scheduler, Worker

    async def run() -> None:
        # Dask always opens a port for HTTP. With no routes it serves nothing.
        quiet: dict[str, Any] = {"host": _LOOPBACK, "port": 0, "dashboard_address": f"{_LOOPBACK}:0"}
        resources = dict.fromkeys(placements, 1.0)
        async with (
            Scheduler(dashboard=False, **quiet) as scheduler,
            Worker(scheduler.address, resources=resources, memory_limit=0, dashboard=False, **quiet),
        ):
            with open(EXTRA_DESCRIPTOR, "w") as announced:
                announced.write(scheduler.address)
            await scheduler.finished()

    dask.config.set({f"distributed.{server}.http.routes": [] for server in ("scheduler", "worker")})
    # Nothing would replace the worker if Dask gave up on it, after the machine has slept or the run has waited.
    dask.config.set({"distributed.scheduler.worker-ttl": None, "distributed.scheduler.idle-timeout": None})
    asyncio.run(run())
