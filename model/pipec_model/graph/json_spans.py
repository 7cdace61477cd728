"""Find where a part of a JSON document is written."""

import json
import re

from pipec_grammar.source import Source, Span

Path = tuple[str | int, ...]

_BETWEEN_VALUES = re.compile(r"[ \t\r\n,:]*")
_skip_value = json.JSONDecoder(parse_int=str).raw_decode


class Places:
    """The spans in a valid JSON text. Each object or array is scanned once, when a place in it is first shown."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._scanned: dict[int, dict[str | int, tuple[Span, Span]]] = {}
        start = self._next_value(0)
        self._root = source.span(start, min(start + 1, len(source.text)))

    def value(self, path: Path) -> Span:
        """Where the value at `path` is, or else the nearest one that would hold it."""
        return self._source.deferred(lambda: self._entry(path)[1])

    def key(self, path: Path) -> Span:
        """Like `value`, but the key for a member of an object."""
        return self._entry(path)[0]

    def _entry(self, path: Path) -> tuple[Span, Span]:
        found = self._root, self._root
        for step in path:
            start = found[1].start
            if start not in self._scanned:
                self._scanned[start] = self._scan(start)
            if step not in self._scanned[start]:
                break
            found = self._scanned[start][step]
        return found

    def _scan(self, start: int) -> dict[str | int, tuple[Span, Span]]:
        text = self._source.text
        entries: dict[str | int, tuple[Span, Span]] = {}
        if not text.startswith(("{", "["), start):
            return entries
        offset = self._next_value(start + 1)
        while text[offset] not in "]}":
            first, end = _skip_value(text, offset)
            key = value = self._source.span(offset, end)
            if text[start] == "{":
                offset = self._next_value(end)
                value = self._source.span(offset, _skip_value(text, offset)[1])
            entries[first if text[start] == "{" else len(entries)] = key, value
            offset = self._next_value(value.end)
        return entries

    def _next_value(self, offset: int) -> int:
        gap = _BETWEEN_VALUES.match(self._source.text, offset)
        return gap.end() if gap else offset
