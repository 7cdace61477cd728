"""Keeps large and shared values apart from the rows that have them, so that each is stored once a run.

A value that grows from pass to pass is stored as its change from the one before.
"""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from pipec_runtime.records.row import Row
from pipec_runtime.store.database import Store
from pipec_runtime.store.deltas import Delta, delta_from

_VALUE_FIELDS = ("arguments", "read", "result", "digests", "sets", "earlier_sets", "shared_read", "condition_read")
_RELEASED_NAMES = {"seen": "digests"}
# A row up to this size is stored as it is.
_SMALL_ROW = 1024
# A value of this size is kept apart at once. A smaller one is too, from the lower size up, once so many rows have it.
_LARGE, _WORTH_SHARING, _SHARED_BY = 2048, 256, 3
_MOST_REMEMBERED, _LEAST_REMEMBERED, _BYTES_REMEMBERED = 256, 8, 1 << 22
# Reading one value applies at most so many changes. So many places in rows have their last value at hand.
_LONGEST_CHAIN, _MOST_BASES = 500, 16


class _Base(NamedTuple):
    digest: str
    data: bytes
    chain: int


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
        # By node and place, the last value that a pass of a loop stored there.
        self._bases: dict[tuple[str, str], _Base] = {}

    def encode(self, row: Row) -> bytes:
        if self._known and self._has_known_value(row):
            row = self._apart(row, measure=False)
        data = self._encode(row)
        if len(data) <= _SMALL_ROW:
            return data
        # It may be huge, and its parts are about to be encoded again.
        del data
        return self._encode(self._apart(row, measure=True))

    def decoder(self) -> Callable[[bytes], Row]:
        """The rows that it gives share their values."""
        recent: dict[str, bytes] = {}

        @lru_cache(_MOST_REMEMBERED)
        def value_of(digest: str) -> Any:
            _remember(recent, digest, data := self._read(digest, recent))
            return self._store.decode(data, Any)

        def decode(data: bytes) -> Row:
            row: Row = self._store.decode(data, Row)
            for place, digest in (row.large or {}).items():
                field, _, name = place.partition(".")
                getattr(row, _RELEASED_NAMES.get(field, field))[name] = value_of(digest)
            row.large = None
            return row

        return decode

    def _read(self, digest: str, recent: dict[str, bytes]) -> bytes:
        """No bytes, which do not decode, if a part is missing."""
        statement = "SELECT base, value, at, start, stop FROM large_values WHERE run = ? AND digest = ?"
        chain: dict[str, Delta] = {}
        while (data := recent.get(digest)) is None:
            if digest in chain or not (found := self._store.query(statement, self._run, digest)):
                return b""
            base, data, *span = found[0]
            if base is None:
                break
            chain[digest], digest = Delta(data, *span), base
        for delta in reversed(chain.values()):
            data = delta.applied_to(data)
        return data

    def _has_known_value(self, row: Row) -> bool:
        values = (*(row.arguments or {}).values(), *(row.read or {}).values(), *(row.result or {}).values())
        return not self._known.keys().isdisjoint(map(id, values))

    def _apart(self, row: Row, measure: bool) -> Row:
        """The row less the values that are stored apart. Without `measure`, only those already known can be."""
        for field in _VALUE_FIELDS:
            for name, value in (getattr(row, field) or {}).items():
                place = f"{field}.{name}"
                if (measure or id(value) in self._known) and (digest := self._digest(value, row, place)):
                    large = (row.large or {}) | {place: digest}
                    row = replace(row, large=large, **{field: getattr(row, field) | {name: None}})
        return row

    def _digest(self, value: Any, row: Row, place: str) -> str | None:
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
                known.digest = self._write(data or self._encode(value), row, place)
        return known.digest

    def _write(self, data: bytes, row: Row, place: str) -> str:
        self._storing(data)
        digest, base = hashlib.sha256(data).hexdigest(), self._bases.get((row.node, place))
        statement = "INSERT OR IGNORE INTO large_values VALUES (?, ?, ?, ?, ?, ?, ?)"
        if base and base.chain < _LONGEST_CHAIN and (delta := delta_from(base.data, data)):
            self._store.write(statement, self._run, digest, *delta, base.digest)
            chain = base.chain + 1
        else:
            self._store.write(statement, self._run, digest, data, None, None, None, None)
            chain = 0
        if "]/" in row.id:
            _remember(self._bases, (row.node, place), _Base(digest, data, chain))
        return digest

    def _make_room(self, size: int) -> None:
        self._bytes_known += size
        while len(self._known) >= (_LEAST_REMEMBERED if self._bytes_known > _BYTES_REMEMBERED else _MOST_REMEMBERED):
            self._bytes_known -= self._known.pop(next(iter(self._known))).size


def _remember(recent: dict[Any, Any], key: object, value: object) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _MOST_BASES:
        del recent[next(iter(recent))]
