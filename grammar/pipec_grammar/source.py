"""Source text and places in it."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import cast

from msgspec import Struct


class Source:
    """One file's text, with `\\n` line ends and no byte order mark. `name` is how messages call it."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    def span(self, start: int, end: int) -> "Span":
        offsets = _Range(self, start, end)
        return Span(offsets, offsets)

    def deferred(self, find: Callable[[], "Span"]) -> "Span":
        """A span that is looked for only if somebody asks where it is."""
        offsets = cast(_Range, _Deferred(self, find))
        return Span(offsets, offsets)

    def adopt(self, spans: Iterable["Span"], shift: int) -> None:
        """Move spans here that an earlier text of this file made. Each span made `through` them follows."""
        for span in spans:
            offsets = span._first
            offsets.source = self
            if shift:
                offsets.start += shift
                offsets.end += shift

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
    def _line_starts(self) -> Sequence[int]:
        return array("I", chain([0], map(re.Match.end, re.finditer("\n", self.text))))


class _Range(Struct, gc=False):
    source: Source
    start: int
    end: int


class _Deferred(Struct):
    source: Source
    find: Callable[[], "Span"]

    @property
    def start(self) -> int:
        return self.find().start

    @property
    def end(self) -> int:
        return self.find().end


class Span(Struct, frozen=True, eq=False, gc=False):
    """A range of a source, as offsets with the end exclusive. Make one with `Source.span`.

    A tree's spans share the ranges of its tokens, so moving the tokens after an edit moves the whole tree.
    """

    _first: _Range
    _last: _Range

    @property
    def source(self) -> Source:
        return self._first.source

    @property
    def start(self) -> int:
        return self._first.start

    @property
    def end(self) -> int:
        return self._last.end

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def text_on_one_line(self) -> str:
        return " ".join(self.text.split())

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def first_token(self) -> "Span":
        """Of a tree's span. Unlike one that is made from offsets, it follows edits."""
        return Span(self._first, self._first)

    def through(self, last: "Span") -> "Span":
        return Span(self._first, last._last)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Span) and (self.source, self.start, self.end) == (other.source, other.start, other.end)

    def __reduce__(self) -> tuple[Callable[..., "Span"], tuple[Source, int, int]]:
        return Source.span, (self.source, self.start, self.end)

    def __hash__(self) -> int:
        return hash((self.start, self.end))
