"""Keeps slow and idle clients from using up the server's descriptors, which its triggers need too.

Uvicorn neither bounds its connections nor times a request that stops halfway. So the listening socket counts them, and
`Listener.timed` notes for how long each has kept the server waiting. All of this runs in the event loop.
"""

import errno
import resource
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipec.filesystem import invalid
from pipec_runtime.triggers.server_log import Log

MAX_CONNECTIONS = 1000
SLOW_CLIENT_SECONDS = 15.0
# While there is no room, a client that is this slow gives way to a new one.
_CROWDED_SECONDS = 1.0
# A body that comes faster than this is never too slow, however long it takes.
_BYTES_PER_SECOND = 1000
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class _Connection(Struct):
    """`waiting_since` is None while it is the server's turn."""

    socket: socket.socket
    waiting_since: float | None


class Listener(socket.socket):
    def __init__(self, host: str, port: int, log: Callable[[str], None]) -> None:
        try:
            bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise invalid(f"cannot listen on {host}, port {port}: {cause}. Give another --host or --port") from None
        super().__init__(fileno=bound.detach())
        # Connections inherit this. Without it, a reply's body waits for its headers to be acknowledged.
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._log = Log(log)
        self._open: dict[tuple[str, int], _Connection] = {}
        # A request may open the store and a file besides its socket.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = MAX_CONNECTIONS if descriptors < 0 else max(min(MAX_CONNECTIONS, (descriptors - 64) // 4), 4)

    def accept(self) -> tuple[socket.socket, Any]:
        """While there is no room, new connections wait in the kernel's queue."""
        if len(self._open) >= self._most:
            self.close_slow(_CROWDED_SECONDS)
        try:
            if len(self._open) < self._most:
                connection, address = super().accept()
                self._open[address[:2]] = _Connection(connection, time.monotonic())
                return connection, address
            self._log.write_seldom(f"{self._most} connections are open, so new ones wait")
        except OSError as error:
            if error.errno not in _SHORTAGES:
                raise
            self._log.write_seldom(f"new connections wait: {error.strerror}")
        # The event loop asks again at once.
        time.sleep(0.005)
        raise BlockingIOError

    def close_slow(self, seconds: float = SLOW_CLIENT_SECONDS) -> None:
        self._open = {address: each for address, each in self._open.items() if each.socket.fileno() >= 0}
        before = time.monotonic() - seconds
        for each in self._open.values():
            if each.waiting_since is not None and each.waiting_since < before:
                # The event loop takes this for the client's leaving, and still sends what it owes.
                with suppress(OSError):
                    each.socket.shutdown(socket.SHUT_RD)

    def timed(self, app: ASGIApp) -> ASGIApp:
        async def timed_app(scope: Scope, receive: Receive, send: Send) -> None:
            connection = self._open.get(tuple(scope["client"] or ())) or _Connection(self, None)
            is_whole, behind = False, 0.0

            async def timed_receive() -> Message:
                nonlocal is_whole, behind
                if is_whole:
                    return await receive()
                since = connection.waiting_since = time.monotonic() - behind
                message = await receive()
                behind = max(time.monotonic() - since - len(message.get("body", b"")) / _BYTES_PER_SECOND, 0)
                is_whole, connection.waiting_since = not message.get("more_body"), None
                return message

            connection.waiting_since = None
            try:
                await app(scope, timed_receive, send)
            finally:
                connection.waiting_since = time.monotonic()

        return timed_app
