"""A search that cycles and depth cannot trouble."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_Thing = TypeVar("_Thing")


def reach(starts: Iterable[_Thing], neighbours: Callable[[_Thing], Iterable[_Thing]]) -> dict[_Thing, None]:
    """The starts and all that they lead to, each once and the nearest first."""
    found = dict.fromkeys(starts)
    pending = list(found)
    for thing in pending:
        for neighbour in neighbours(thing):
            if neighbour not in found:
                found[neighbour] = None
                pending.append(neighbour)
    return found
