"""A plugin of the Dask scheduler, through which one run and its workers pass messages to each other.

Dask runs a task again when its worker dies. So a job must be claimed here before it acts, and only the first claim
holds. Every method runs on the scheduler's event loop, which makes each decision atomic.
"""

import asyncio
import inspect
from contextlib import suppress
from typing import Any

from distributed import Scheduler, SchedulerPlugin, Status

from pipec_runtime.backends.dask import internals

# The kinds of message for the run. A message is a kind, a job's number and data.
WORKERS, PRINTED, ENDED, WITHDRAWN = "workers", "printed", "ended", "withdrawn"

# For each worker: its number of threads, the resources that it offers, and whether it starts tasks now.
Workers = dict[str, tuple[int, list[str], bool]]

_LEAVING_SECONDS = 5.0


class RunPlugin(SchedulerPlugin):
    """`name` also names the run's client, and starts the names of its queues. `sources` are its files of code."""

    def __init__(self, name: str, sources: dict[str, bytes]) -> None:
        self.name = name
        self._sources = sources
        self._claims: dict[int, str | None] = {}
        # The claims of the jobs that have not ended.
        self._running: dict[int, str] = {}
        self._messages: asyncio.Queue[tuple[str, int, Any]]
        # For each worker that has an agent for this run: the jobs to cancel, and then None.
        self._orders: dict[str, asyncio.Queue[int | None]] = {}
        self._is_closed = False

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._messages = asyncio.Queue()
        self._agents_gone = asyncio.Event()
        internals.add_handler(scheduler, self.name, self._answer)

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._tell_of_workers()

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        # It may be back at the same address before the run hears of this, so every change is a message.
        self._tell_of_workers()
        self.leave(worker)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if internals.is_client_named(client, self.name):
            self._close()

    def log_event(self, topic: str, msg: Any) -> None:
        if internals.is_change_of_status(msg):
            self._tell_of_workers()

    def workers(self) -> Workers:
        return {
            address: (
                worker.nthreads,
                [name for name, amount in worker.resources.items() if amount > 0],
                worker.status == Status.running,
            )
            for address, worker in self._scheduler.workers.items()
        }

    def sources(self) -> dict[str, bytes]:
        return self._sources

    def join(self, worker: str) -> None:
        self._orders[worker] = asyncio.Queue()
        if self._is_closed:
            self._orders[worker].put_nowait(None)

    def leave(self, worker: str) -> None:
        if orders := self._orders.pop(worker, None):
            orders.put_nowait(None)
        self._clear_if_agents_gone()

    def claim(self, number: int, worker: str) -> bool:
        is_first = number not in self._claims and not self._is_closed
        self._claims.setdefault(number, worker)
        if is_first:
            self._running[number] = worker
        return is_first

    def cancel(self, number: int) -> None:
        worker = self._claims.setdefault(number, None)
        if worker is None:
            self.tell(WITHDRAWN, number, None)
        elif orders := self._orders.get(worker):
            orders.put_nowait(number)

    def tell(self, kind: str, number: int, data: Any) -> None:
        if kind == ENDED:
            self._running.pop(number, None)
        self._messages.put_nowait((kind, number, data))

    async def messages(self, seconds: float) -> list[tuple[str, int, Any]]:
        """Wait that long for a message, and give all that there are."""
        messages = []
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                messages.append(await self._messages.get())
        return messages + [self._messages.get_nowait() for _ in range(self._messages.qsize())]

    async def order(self, worker: str) -> int | None:
        return await self._orders[worker].get() if worker in self._orders else None

    async def finish(self) -> None:
        """Have every agent end its work, and wait for that."""
        self._close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._agents_gone.wait(), _LEAVING_SECONDS)

    def _tell_of_workers(self) -> None:
        self.tell(WORKERS, 0, (self.workers(), list(self._running.items())))

    async def _answer(self, method: str, arguments: list[Any]) -> Any:
        reply = getattr(self, method)(*arguments)
        # Dask takes a bare dict for a status of its own.
        return [await reply if inspect.isawaitable(reply) else reply]

    def _close(self) -> None:
        self._is_closed = True
        for orders in self._orders.values():
            orders.put_nowait(None)
        internals.wake_queues(self._scheduler, self.name)
        self._clear_if_agents_gone()

    def _clear_if_agents_gone(self) -> None:
        if not self._is_closed or self._orders or self._agents_gone.is_set():
            return
        self._agents_gone.set()
        # A process that died has not released its queues.
        internals.drop_queues(self._scheduler, self.name)
        internals.remove_handler(self._scheduler, self.name)
        self._scheduler.remove_plugin(self.name)
