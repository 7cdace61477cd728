"""Source text and places in it."""

import re
from bisect import bisect_right
from functools import cached_property

from msgspec import Struct


class Source:
    """One file's text, with `\\n` line ends and no byte order mark. `name` is how messages call it."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    def span(self, start: int, end: int) -> "Span":
        return Span(self, start, end)

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, from 1, in code points."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def offset(self, line: int, column: int = 1) -> int:
        return min(self._line_starts[min(line, len(self._line_starts)) - 1] + column - 1, len(self.text))

    def line(self, number: int) -> str:
        start = self.offset(number)
        end = self.text.find("\n", start)
        return self.text[start:] if end < 0 else self.text[start:end]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]


class Span(Struct, frozen=True, gc=False):
    """A stretch of a source, as offsets with the end exclusive. Make one with `Source.span`."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)
