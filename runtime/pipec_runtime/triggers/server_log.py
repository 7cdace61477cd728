"""The server's log, which also keeps a fault in one piece of the server's work from ending the rest."""

import errno
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pipec_model.errors import PipecError

QUIET_SECONDS = 60.0
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EAGAIN)


class Log:
    """One thread at a time may use it. `last_transient_fault` is a time of the monotonic clock."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self.last_transient_fault = -math.inf
        self._write = write
        self._held: list[str] | None = None
        self._quiet_until: dict[str, float] = {}

    def write(self, line: str) -> None:
        if self._held is not None:
            self._held.append(line)
            return
        # The log's disk may be full.
        with suppress(OSError, PipecError):
            self._write(line)

    def write_seldom(self, line: str) -> None:
        """For what may happen many times a second: the same line is written once a minute."""
        now = time.monotonic()
        self._quiet_until = {each: until for each, until in self._quiet_until.items() if until > now}
        if line not in self._quiet_until:
            self._quiet_until[line] = now + QUIET_SECONDS
            self.write(line)

    @contextmanager
    def on_success(self) -> Iterator[None]:
        """Write the block's lines only if it ends well. A transaction that fails is tried again and again."""
        outer, self._held = self._held, []
        try:
            yield
        finally:
            lines, self._held = self._held, outer
        for line in lines:
            self.write(line)

    @contextmanager
    def surviving(self, subject: object) -> Iterator[None]:
        """Log a fault and go on."""
        try:
            yield
        except Exception as fault:
            if is_transient(fault):
                self.last_transient_fault = time.monotonic()
            self.write_seldom(f"{subject}: {message_of(fault)}")


def message_of(fault: Exception) -> str:
    return fault.message if isinstance(fault, PipecError) else repr(fault)


def is_transient(fault: BaseException | None) -> bool:
    """Whether the same request may well succeed a moment later, as after a shortage of descriptors, memory or disk."""
    while fault is not None:
        if (
            isinstance(fault, MemoryError)
            or (isinstance(fault, OSError) and fault.errno in _SHORTAGES)
            or (isinstance(fault, PipecError) and fault.code in ("store_unavailable", "run_active"))
        ):
            return True
        fault = fault.__context__
    return False
