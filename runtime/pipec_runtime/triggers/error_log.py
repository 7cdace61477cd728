"""Keeping a fault in one piece of a server's work from ending the rest."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pipec_model.errors import PipecError

QUIET_SECONDS = 60.0


class Log:
    def __init__(self, write: Callable[[str], None]) -> None:
        self.write = write
        self._quiet_until: dict[str, float] = {}

    @contextmanager
    def surviving(self, subject: object) -> Iterator[None]:
        """Log a fault and go on. The work is tried again and again, so the same fault is logged once a minute."""
        try:
            yield
        except Exception as fault:
            line = f"{subject}: {told(fault)}"
            now = time.monotonic()
            self._quiet_until = {each: until for each, until in self._quiet_until.items() if until > now}
            if line not in self._quiet_until:
                self._quiet_until[line] = now + QUIET_SECONDS
                self.write(line)


def told(fault: Exception) -> str:
    return fault.message if isinstance(fault, PipecError) else repr(fault)


def is_passing(fault: Exception) -> bool:
    """Whether the same request may well succeed a moment later."""
    return isinstance(fault, PipecError) and fault.code in ("store_unavailable", "run_active")
