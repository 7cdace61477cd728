"""Connections whose hold on the database outlasts whatever else this process does with its files.

SQLite shows that a database is in use with POSIX locks, and a process loses those once it closes *any* descriptor of
the file, as a Python step does that copies the project folder. The next process to leave would then take itself for the
last and delete the write-ahead log, with all our later commits. So the same bytes are also locked through descriptors
of our own, with the kind of lock that Linux ties to a descriptor. Those are closed only with the last connection.
"""

import fcntl
import os
import sqlite3
import struct
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

# By the suffix of the file, the first byte and the number of bytes, from SQLite's os_unix.c.
_IN_USE = {"": (0x40000002, 510), "-shm": (128, 1)}
# A Python that was built against an old C library lacks this name.
_F_OFD_SETLK = 37

# A collection may close a forgotten connection at any moment, so the lock must be reentrant.
_turn = threading.RLock()
_holds: dict[tuple[int, int], "_Hold"] = {}


class HeldConnection:
    """`connect` gives a connection that has read from the database at `path`."""

    def __init__(self, path: Path, connect: Callable[[], sqlite3.Connection]) -> None:
        with _turn, ExitStack() as unless_held:
            self.connection = connect()
            unless_held.callback(self.connection.close)
            facts = os.stat(path)
            self.file = facts.st_dev, facts.st_ino
            if self.file not in _holds:
                _holds[self.file] = _Hold(path)
            _holds[self.file].connections += 1
            unless_held.pop_all()
        self.close = weakref.finalize(self, _close, self.connection, self.file)
        self.close.atexit = False


class _Hold:
    def __init__(self, path: Path) -> None:
        self.connections = 0
        self.descriptors: list[int] = []
        for suffix, (start, length) in _IN_USE.items():
            # Where this fails, SQLite's own locks are all that there is.
            with suppress(OSError):
                self.descriptors.append(os.open(os.path.realpath(path) + suffix, os.O_RDONLY))
                _lock(self.descriptors[-1], fcntl.F_RDLCK, start, length)


def _close(connection: sqlite3.Connection, file: tuple[int, int]) -> None:
    with _turn:
        _holds[file].connections -= 1
        descriptors = [] if _holds[file].connections else _holds.pop(file).descriptors
        for descriptor in descriptors:
            with suppress(OSError):
                _lock(descriptor, fcntl.F_UNLCK, 0, 0)
        connection.close()
        for descriptor in descriptors:
            os.close(descriptor)


def _lock(descriptor: int, kind: int, start: int, length: int) -> None:
    if sys.platform == "linux":
        fcntl.fcntl(descriptor, _F_OFD_SETLK, struct.pack("hhqqi", kind, os.SEEK_SET, start, length, 0))
