"""All that pipec uses of Dask beyond its public interface. `pyproject.toml` bounds the versions that this holds for."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any

from distributed import Scheduler, Security


def add_handler(scheduler: Scheduler, name: str, handler: Callable[..., Awaitable[Any]]) -> None:
    scheduler.handlers[name] = handler


def remove_handler(scheduler: Scheduler, name: str) -> None:
    del scheduler.handlers[name]


def call_handler(client: Any, name: str, **arguments: Any) -> Awaitable[Any]:
    """On the client's event loop."""
    reply: Awaitable[Any] = getattr(client.scheduler, name)(**arguments)
    return reply


def on_loop_of(client: Any, work: Coroutine[Any, Any, Any]) -> Future[Any]:
    return asyncio.run_coroutine_threadsafe(work, client.loop.asyncio_loop)


def is_client_named(client_id: str, name: str) -> bool:
    return client_id.startswith(f"Client-{name}-")


def is_change_of_status(event: object) -> bool:
    return isinstance(event, dict) and event.get("action") == "worker-status-change"


def wake_queues(scheduler: Scheduler, prefix: str) -> None:
    """Put None in each queue whose name starts so."""
    for name, queue in scheduler.extensions["queues"].queues.items():
        if name.startswith(prefix):
            queue.put_nowait({"type": "msgpack", "value": None})


def drop_queues(scheduler: Scheduler, prefix: str) -> None:
    extension = scheduler.extensions["queues"]
    for name in [name for name in extension.queues if name.startswith(prefix)]:
        del extension.queues[name], extension.client_refcount[name]


def as_a_client(workers_security: Security) -> Security:
    """A worker that was started with Dask's `--tls-*` flags has a certificate for no role but its own."""
    security: Any = copy.copy(workers_security)
    if security.tls_worker_cert and not security.tls_client_cert:
        security.tls_client_cert, security.tls_client_key = security.tls_worker_cert, security.tls_worker_key
    return security  # type: ignore[no-any-return]
