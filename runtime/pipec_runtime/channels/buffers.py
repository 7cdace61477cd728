"""Where items wait for their readers. The hub's lock guards every call."""

import os
import tempfile
from collections import deque
from typing import IO, Any

from msgspec import msgpack

CAPACITY = 1000


class Buffer:
    """The items of one sender for one reader or, in a queue, for all of them. With no reader left it drops them."""

    def __init__(self) -> None:
        self.items: deque[Any] = deque()
        self.readers = 0
        self.closed = False
        # The item that each script has been handed and may never read, by its member.
        self.lent: dict[str, Any] = {}

    def is_full(self) -> bool:
        return len(self.items) >= CAPACITY

    def has_items(self) -> bool:
        return bool(self.items)

    def has_ended(self) -> bool:
        return self.closed and not self.lent

    def add(self, items: list[Any]) -> None:
        self.items += items

    def take(self, most: int) -> list[Any]:
        """A shared queue gives one at a time, so that a slow reader holds no item that an idle one could have."""
        if most >= len(self.items) and self.readers == 1:
            taken = list(self.items)
            self.items.clear()
            return taken
        return [self.items.popleft() for _ in range(most if self.readers == 1 else 1)]

    def drop(self) -> None:
        self.items.clear()


class SpillingBuffer(Buffer):
    """A stream's buffer: the oldest and the newest items are in memory, and those between in a nameless file."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._read_at = self._write_at = 0
        self._newest: list[Any] = []

    def is_full(self) -> bool:
        return False

    def has_items(self) -> bool:
        return bool(self.items or self._newest) or self._read_at < self._write_at

    def add(self, items: list[Any]) -> None:
        """Raises `OSError` when the disk is full."""
        self._newest += items
        if len(self._newest) >= CAPACITY:
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            data = msgpack.encode(self._newest)
            self._file.seek(self._write_at)
            self._write_at += self._file.write(len(data).to_bytes(8) + data)
            self._file.flush()
            self._newest = []

    def take(self, most: int) -> list[Any]:
        if not self.items and self._file is not None and self._read_at < self._write_at:
            self._file.seek(self._read_at, os.SEEK_SET)
            self.items += msgpack.decode(self._file.read(int.from_bytes(self._file.read(8))))
            self._read_at = self._file.tell()
            if self._read_at == self._write_at:
                self._read_at = self._write_at = 0
        elif not self.items:
            self.items += self._newest
            self._newest = []
        return super().take(most)

    def drop(self) -> None:
        super().drop()
        self._newest, self._read_at, self._write_at = [], 0, 0
        if self._file is not None:
            self._file.close()
            self._file = None
