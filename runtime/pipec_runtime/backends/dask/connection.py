"""A connection to a run's plugin, from the run or from a worker."""

import uuid
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any

from distributed import Client

from pipec_model.errors import PipecError
from pipec_runtime.backends.dask import internals
from pipec_runtime.backends.dask.scheduler_plugin import RunPlugin

CONNECT_SECONDS = 5

# Each wait on a channel holds a connection, so Dask's limit of 512 could block a large unit for ever.
_CONNECTIONS = 100_000


class Connection:
    def __init__(self, plugin: str, address: str, **client_options: Any) -> None:
        self.plugin = plugin
        self.address = address
        self.client: Any = Client(
            address, timeout=CONNECT_SECONDS, set_as_default=False, connection_limit=_CONNECTIONS, **client_options
        )

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of `RunPlugin`. Raises `OSError` if the scheduler or the plugin has gone."""
        try:
            return self.post(method, *arguments).result()
        except (RuntimeError, CancelledError) as error:
            # These are how Dask tells of a closed pool of connections, and of a stopped event loop.
            raise ConnectionError("the connection is closed") from error

    def post(self, method: str, *arguments: Any) -> Future[Any]:
        """The same, without waiting."""
        return internals.on_loop_of(self.client, self._ask(method, arguments))

    def close(self) -> None:
        with suppress(OSError):
            self.client.close()

    async def _ask(self, method: str, arguments: tuple[Any, ...]) -> Any:
        is_open = self.client.status == "running"
        if is_open and (
            reply := await internals.call_handler(self.client, self.plugin, method=method, arguments=arguments)
        ):
            return reply[0]
        raise ConnectionError("the connection is closed")


def connect(address: str, sources: dict[str, bytes]) -> Connection:
    """Set up a plugin for a new run. It lasts no longer than the connection."""
    name = f"pipec-{uuid.uuid4().hex}"
    try:
        connection = Connection(name, address, name=name)
    except Exception as error:
        why = error.__cause__ or error
        raise PipecError("input_invalid", f"cannot reach a Dask scheduler at {address}: {why}") from None
    try:
        connection.client.register_plugin(RunPlugin(name, sources))
    except Exception as error:
        connection.close()
        problem = f"the Dask scheduler at {address} cannot serve the run ({error})"
        raise PipecError("input_invalid", f"{problem}; it needs the same versions of pipec and Python") from None
    return connection
