"""Wires between the run's process and a worker process on the same machine."""

import os
import pickle
import socket
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any

from pipec_runtime.channels.remote import relay
from pipec_runtime.jobs.job import Ends

_HEADER_BYTES = 8


def offer_wire(ends: Ends, connection: "Connection[Any, Any]", pid: int) -> None:
    """Pass the worker one end of a new wire. A thread relays the other until either side is done with it."""
    ours, theirs = socket.socketpair()
    threading.Thread(target=relay, args=(ends, SocketWire(ours)), name="pipec-relay", daemon=True).start()
    with theirs:
        send_handle(connection, theirs.fileno(), pid)


def accept_wire(connection: "Connection[Any, Any]") -> "SocketWire":
    descriptor = recv_handle(connection)
    os.set_inheritable(descriptor, False)
    return SocketWire(socket.socket(fileno=descriptor))


class SocketWire:
    """Unlike a `Connection`, it wakes a thread that is receiving when another one closes it."""

    def __init__(self, end: socket.socket) -> None:
        # A step may have set a default timeout for its own sockets.
        end.setblocking(True)
        self._socket = end

    def send(self, message: Any, /) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self._socket.sendall(len(data).to_bytes(_HEADER_BYTES) + data)

    def receive(self) -> Any:
        return pickle.loads(self._read(int.from_bytes(self._read(_HEADER_BYTES))))

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (chunk := self._socket.recv(size - len(data), socket.MSG_WAITALL)):
                raise EOFError
            data += chunk
        return data
