"""Diagnostics and graphs from earlier commands, which are used again while nothing that they depend on has changed.

A result is found by what was asked, the current folder, and the code of pipec and Python. It holds if each file that
was read, and each path or module that was looked for, is found as it was then.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec

import pipec_compiler
import pipec_grammar
import pipec_model
from pipec_grammar import user_cache
from pipec_grammar.diagnostic import Diagnostic, has_errors
from pipec_model.observations import Observation, observing

Load = Callable[[Path], bytes]
_Value = TypeVar("_Value")
_Result = tuple[_Value, list[Diagnostic]]


def kept_or_made(
    question: tuple[str | None, ...], load: Load, make: Callable[[Load], _Result[_Value]]
) -> _Result[_Value]:
    """`make` reads through the function that it is given. A result with errors is not kept: an edit follows it."""
    name = sha256(ascii((question, os.getcwd(), _code_version())).encode()).hexdigest()
    if stored := user_cache.read(name):
        observed, result = pickle.loads(stored)
        # In order, so that nothing is read that a new check would not read.
        if all(_still_holds(each, load) for each in observed):
            kept: _Result[_Value] = pickle.loads(result)
            return kept
    with observing() as observations:

        def noting(path: Path) -> bytes:
            digest = None
            try:
                digest = sha256(data := load(path)).digest()
                return data
            finally:
                observations.made[Observation(_digest, (path,), digest)] = None

        made = make(noting)
    if observations.is_repeatable and not has_errors(made[1]):
        with suppress(RecursionError):
            user_cache.write(name, pickle.dumps((list(observations.made), pickle.dumps(made))))
    return made


def _still_holds(observation: Observation, load: Load) -> bool:
    look, arguments, result = observation
    if look is _digest:
        arguments += (load,)
    return observation.look(*arguments) == result


def _digest(path: Path, load: Load) -> bytes | None:
    try:
        return sha256(load(path)).digest()
    except (OSError, ValueError):
        return None


@cache
def _code_version() -> object:
    """A version number would miss an edit in a checkout. The folder of the libraries changes with each install."""
    packages = [os.path.dirname(str(each.__file__)) for each in (pipec_grammar, pipec_model, pipec_compiler)]
    files = [file for folder in (*packages, os.path.dirname(__file__)) for file in _files_under(folder)]
    stamps = [(path, os.stat(path)) for path in (*sorted(files), os.path.dirname(os.path.dirname(msgspec.__file__)))]
    return sys.version, [(path, status.st_size, status.st_ctime_ns) for path, status in stamps]


def _files_under(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders) - {"__pycache__"}
        yield from (f"{parent}/{name}" for name in names if name.endswith((".py", ".lark")))
