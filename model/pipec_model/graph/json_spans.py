"""Find where a part of a JSON document is written."""

import json
import re
from bisect import bisect_right

from pipec_grammar.source import Source, Span

Path = tuple[str | int, ...]

_BETWEEN_VALUES = re.compile(r"[ \t\r\n,:]*")
_skip_value = json.JSONDecoder(parse_int=str).raw_decode


def path_text(path: Path) -> str:
    """As in `nodes[2].inputs["a b"]`."""
    steps = (f".{step}" if str(step).isidentifier() else f"[{json.dumps(step, ensure_ascii=False)}]" for step in path)
    return "".join(steps).removeprefix(".")


class Places:
    """The spans in a valid JSON text. Each object or array is scanned once, when a place in it is first shown."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._scanned: dict[int, dict[str | int, tuple[Span, Span]]] = {}
        self._steps: dict[int, list[str | int]] = {}
        start = self._next_value(0)
        self._root = source.span(start, min(start + 1, len(source.text)))

    def value(self, path: Path) -> Span:
        """Where the value at `path` is, or else the nearest one that would hold it."""
        return self._source.deferred(lambda: self._entry(path)[1])

    def key(self, path: Path) -> Span:
        """Like `value`, but the key for a member of an object."""
        return self._entry(path)[0]

    def path_at(self, offset: int) -> Path:
        """The path of the innermost key or value that is written there."""
        path: Path = ()
        start = self._root.start
        while start < offset:
            entries = self._entries(start)
            # A graph's list of nodes is long, and may have a diagnostic for each.
            steps = self._steps.get(start) or self._steps.setdefault(start, list(entries))
            index = bisect_right(steps, offset, key=lambda step: entries[step][0].start) - 1
            if index < 0 or offset >= (value := entries[steps[index]][1]).end:
                break
            path, start = (*path, steps[index]), value.start
        return path

    def _entries(self, start: int) -> dict[str | int, tuple[Span, Span]]:
        if start not in self._scanned:
            self._scanned[start] = self._scan(start)
        return self._scanned[start]

    def _entry(self, path: Path) -> tuple[Span, Span]:
        found = self._root, self._root
        for step in path:
            if step not in (entries := self._entries(found[1].start)):
                break
            found = entries[step]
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
