"""Describes a value's JSON by how it differs from an earlier value's, as when a loop appends to a list."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

# So many bytes from the middle of the base are looked for. What comes before them may have shrunk a little.
_PROBE, _SHRUNK = 1024, 32
# Repeated on each side of a change, so that a search of the stored bytes still finds a file's id that spans it.
_OVERLAP = 96


class Delta(NamedTuple):
    """`base[start:stop]` goes into `rest` at the position `at`."""

    rest: bytes
    at: int
    start: int
    stop: int

    def applied_to(self, base: bytes) -> bytes:
        return self.rest[: self.at] + base[self.start : self.stop] + self.rest[self.at :]


def delta_from(base: bytes, data: bytes) -> Delta | None:
    """None unless at least half of `data` is one stretch around the middle of `base`."""
    middle = len(base) // 2
    probe = base[middle : middle + min(_PROBE, middle // 2)]
    found = data.find(probe, max(middle - _SHRUNK, 0))
    if found < 0:
        return None
    view = memoryview(base)
    before = _longest(min(middle, found), lambda size: data.endswith(view[middle - size : middle], 0, found))
    after = _longest(len(base) - middle, lambda size: data.startswith(view[middle : middle + size], found))
    before -= _OVERLAP if before < found else 0
    after -= _OVERLAP
    if 2 * (before + after) < len(data):
        return None
    return Delta(data[: found - before] + data[found + after :], found - before, middle - before, middle + after)


def _longest(most: int, matches: Callable[[int], bool]) -> int:
    return bisect_left(range(most + 1), True, key=lambda size: not matches(size)) - 1
