"""Ctrl-C and SIGTERM stop the run, in the run's own process only."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def stopped_by_signals(stop: Callable[[str], None]) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number, name in ((signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    before = signal.signal(number, lambda *_, by=name: stop(by))
                    restore.callback(signal.signal, number, before)
                    _replaced_handlers[number] = before
                    restore.callback(_replaced_handlers.pop, number, None)
        yield


def _hold_signals() -> None:
    """Python drops a signal that a child gets before its handlers are put back."""
    _forking.held = _replaced_handlers.keys() - signal.pthread_sigmask(signal.SIG_BLOCK, list(_replaced_handlers))


def _let_signals_through() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _forking.held)


def _put_handlers_back() -> None:
    """A child that a Python step forks is no run, and SIGTERM must end it, as `Pool.terminate` expects."""
    while _replaced_handlers:
        signal.signal(*_replaced_handlers.popitem())
    _let_signals_through()


_replaced_handlers: dict[int, Any] = {}
_forking = threading.local()
os.register_at_fork(before=_hold_signals, after_in_parent=_let_signals_through, after_in_child=_put_handlers_back)
