"""What a check finds out about the world, so that its result can be kept for as long as all of that still holds.

Code that a check can reach must look outside only through the workspace's `load` or an `observed` function, or else
call `unrepeatable`.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

_Look = TypeVar("_Look", bound=Callable[..., Hashable])


class Observation(NamedTuple):
    look: Callable[..., Hashable]
    arguments: tuple[Hashable, ...]
    result: Hashable


class Observations:
    """`made` has each once, in order."""

    def __init__(self) -> None:
        self.made: dict[Observation, None] = {}
        self.is_repeatable = True


_current: ContextVar[Observations | None] = ContextVar("observations", default=None)


@contextmanager
def observing() -> Iterator[Observations]:
    token = _current.set(observations := Observations())
    try:
        yield observations
    finally:
        _current.reset(token)


def observed(look: _Look) -> _Look:
    """For a module's own function, which takes its arguments by position and raises nothing."""

    @wraps(look)
    def noting(*arguments: Any) -> Hashable:
        result = look(*arguments)
        if observations := _current.get():
            observations.made[Observation(noting, arguments, result)] = None
        return result

    return cast(_Look, noting)


def unrepeatable() -> None:
    """What is being worked out depends on something that cannot be looked at again quickly."""
    if observations := _current.get():
        observations.is_repeatable = False
