"""Searches that cycles and depth cannot trouble."""

from collections.abc import Callable, Collection, Iterable, Iterator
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


def dependencies_first(things: Collection[_Thing], needs: Callable[[_Thing], Iterable[_Thing]]) -> list[_Thing]:
    """The things, each after those of them that it needs. In a cycle, one comes before what it needs."""
    seen, order = set(), []
    pending: list[tuple[list[_Thing], Iterator[_Thing]]] = [([], iter(things))]
    while pending:
        for thing in pending[-1][1]:
            if thing in things and thing not in seen:
                seen.add(thing)
                pending.append(([thing], iter(needs(thing))))
                break
        else:
            order += pending.pop()[0]
    return order
