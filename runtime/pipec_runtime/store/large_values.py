"""Keeps large and shared values apart from the rows that have them, so that each is stored once a run."""

import hashlib
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pipec_runtime.records.row import Row
from pipec_runtime.store.database import Store

_VALUE_FIELDS = ("arguments", "read", "result", "seen")
# A row up to this size is stored as it is.
_SMALL_ROW = 1024
# A value of this size is kept apart at once. A smaller one is too, from the lower size up, once so many rows have it.
_LARGE, _WORTH_SHARING, _SHARED_BY = 2048, 256, 3
_MOST_REMEMBERED, _LEAST_REMEMBERED, _BYTES_REMEMBERED = 256, 8, 1 << 22


class _Known(Struct):
    """It holds its value, so that the value's identity cannot pass to another. It has a `digest` once it is stored."""

    value: Any
    size: int
    rows: set[int]
    digest: str | None = None


class LargeValues:
    """`storing` gets the JSON of each value that is about to be stored."""

    def __init__(self, store: Store, run: int, storing: Callable[[bytes], None]) -> None:
        self._store = store
        self._run = run
        self._storing = storing
        self._encode = store.codec.encode
        # By identity, the least recently used first.
        self._known: dict[int, _Known] = {}
        self._bytes_known = 0

    def encode(self, row: Row) -> bytes:
        if self._known and self._has_known_value(row):
            row = self._apart(row, measure=False)
        data = self._encode(row)
        if len(data) <= _SMALL_ROW:
            return data
        # It may be huge, and its parts are about to be encoded again.
        del data
        return self._encode(self._apart(row, measure=True))

    def decode(self, data: bytes, fetched: dict[str, Any]) -> Row:
        """Rows that are decoded with the same `fetched` share their values."""
        row: Row = self._store.decode(data, Row)
        for place, digest in (row.large or {}).items():
            if digest not in fetched:
                statement = "SELECT value FROM large_values WHERE run = ? AND digest = ?"
                found = self._store.query(statement, self._run, digest)
                fetched[digest] = self._store.decode(found[0][0] if found else b"", Any)
            field, _, name = place.partition(".")
            getattr(row, field)[name] = fetched[digest]
        row.large = None
        return row

    def _has_known_value(self, row: Row) -> bool:
        for values in (row.arguments, row.read, row.result):
            for value in values.values() if values else ():
                if id(value) in self._known:
                    return True
        return False

    def _apart(self, row: Row, measure: bool) -> Row:
        """The row less the values that are stored apart. Without `measure`, only those already known can be."""
        for field in _VALUE_FIELDS:
            for name, value in (getattr(row, field) or {}).items():
                if (measure or id(value) in self._known) and (digest := self._digest(value, row)):
                    large = (row.large or {}) | {f"{field}.{name}": digest}
                    row = replace(row, large=large, **{field: getattr(row, field) | {name: None}})
        return row

    def _digest(self, value: Any, row: Row) -> str | None:
        """Of a value that is stored apart, which it may be only now."""
        known, data = self._known.pop(id(value), None), None
        if known is None:
            if len(data := self._encode(value)) < _WORTH_SHARING:
                return None
            known = _Known(value, len(data), set())
            self._make_room(known.size)
        self._known[id(value)] = known
        if known.digest is None:
            known.rows.add(row.position)
            if known.size >= _LARGE or len(known.rows) >= _SHARED_BY:
                self._storing(data := data or self._encode(value))
                known.digest = hashlib.sha256(data).hexdigest()
                self._store.write("INSERT OR IGNORE INTO large_values VALUES (?, ?, ?)", self._run, known.digest, data)
        return known.digest

    def _make_room(self, size: int) -> None:
        self._bytes_known += size
        while len(self._known) >= (_LEAST_REMEMBERED if self._bytes_known > _BYTES_REMEMBERED else _MOST_REMEMBERED):
            self._bytes_known -= self._known.pop(next(iter(self._known))).size
