"""Where a value becomes a `File` or `Dir`: its path is made absolute, and it must exist, with its companions."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pipec_model.values.cel.files import ABSENT
from pipec_model.values.conform import Mismatch, conformer
from pipec_model.values.data import quoted
from pipec_model.values.types import DIR, Type
from pipec_runtime.files.companions import declared

_start: ContextVar[str] = ContextVar("pipec_paths_start_at", default="")


class MissingCompanion(Mismatch):
    pass


def conformer_on_disk(type: Type, *, unchanging: bool = False) -> Callable[[Any], Any]:
    """A function that gives a value as plain data of this type, or raises `Mismatch`."""
    return conformer(type, _existing, unchanging=unchanging)


@contextmanager
def paths_starting_at(folder: str) -> Iterator[None]:
    """On this thread, a relative path starts there, and not at the process's current folder."""
    token = _start.set(folder)
    try:
        yield
    finally:
        _start.reset(token)


def _existing(written: str, expected: Type) -> str:
    written = os.path.join(_start.get(), written)
    path = os.path.abspath(written)
    if os.pardir in written.split(os.sep) and os.path.exists(written):
        # After a symbolic link, `..` is not the folder that the text suggests.
        folder, name = os.path.split(written)
        path = os.path.normpath(os.path.join(os.path.realpath(folder), name))
    wanted, other = ("folder", "file") if expected == DIR else ("file", "folder")
    if not os.path.exists(path):
        if not (_can_be_remade(path) or (os.path.islink(path) and _can_be_remade(os.path.realpath(path)))):
            raise Mismatch(f"the {wanted} {quoted(path, 500)} does not exist")
    elif os.path.isdir(path) != (expected == DIR):
        raise Mismatch(f"expected a {wanted}, but {quoted(path, 500)} is a {other}")
    for companion in declared(path, expected):
        if not os.path.exists(companion) and not _can_be_remade(companion):
            name = quoted(os.path.basename(companion), 500)
            raise MissingCompanion(f"{quoted(path, 500)} needs {name} beside it, to be a `{expected}`")
    return path


def _can_be_remade(path: str) -> bool:
    """A `temp` file that is deleted, or one in such a folder, may still be passed on."""
    while path not in ABSENT:
        if path == (path := os.path.dirname(path)):
            return False
    return True
