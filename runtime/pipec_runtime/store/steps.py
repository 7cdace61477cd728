"""The stored steps of one run."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from pipec_runtime.records.row import Row, Try
from pipec_runtime.records.run import Step
from pipec_runtime.records.step_ids import prefixes_inside
from pipec_runtime.scheduler.messages import Forget
from pipec_runtime.store.database import Store
from pipec_runtime.store.leftovers import note_borrowed

_ONE_ROW = "(?, ?, ?, ?, ?, ?, ?, ?)"
_SAVE = f"INSERT OR REPLACE INTO steps (key, id, status, row, reason, handled, sets_state, item) VALUES {_ONE_ROW}"
_SAVE_SEVERAL = [_SAVE + f", {_ONE_ROW}" * more for more in range(8)]
_RUN_SPAN = 1 << 32
_LARGE_BYTES = 4096
_LARGE_REMEMBERED = 8
_VALUE_FIELDS = ("arguments", "read", "result", "seen")


class Steps:
    """A large value is stored once a run, so that one which every pass of a loop reads is not written for each."""

    def __init__(self, store: Store, run: int, run_id: str = "") -> None:
        """With its `run_id`, saving also notes which files of other runs the rows name."""
        self._run_id = run_id
        self._store = store
        self._run = run
        self._first = run * _RUN_SPAN
        self._last = self._first + _RUN_SPAN - 1
        self._encode = store.codec.encode
        # By identity. Each value is held, so that its identity cannot pass to another.
        self._large: dict[int, tuple[Any, str]] = {}

    def save(self, rows: Sequence[Row]) -> None:
        """All or none of them."""
        if 0 < len(rows) <= len(_SAVE_SEVERAL):
            self._store.write(_SAVE_SEVERAL[len(rows) - 1], *[value for row in rows for value in self._columns(row)])
        elif rows:
            with self._store.transaction() as connection:
                connection.executemany(_SAVE, [self._columns(row) for row in rows])

    def keep_try(self, position: int, earlier: Try) -> None:
        statement = "INSERT OR REPLACE INTO tries VALUES (?, ?, ?)"
        self._store.write(statement, self._first + position, earlier.number, self._encode(earlier))

    def earlier_tries(self, row: Row) -> list[Try]:
        """Those before the row's `last_try`, in order."""
        if row.attempts < 2:
            return []
        found = self._store.query("SELECT try FROM tries WHERE step = ? ORDER BY number", self._first + row.position)
        return [self._store.decode(data, Try) for (data,) in found]

    def forget(self, forget: Forget) -> None:
        first, step = self._first, forget.step
        with self._store.transaction() as connection:
            connection.executemany("DELETE FROM steps WHERE key = ?", [(first + each,) for each in forget.positions])
            statement = "DELETE FROM steps WHERE key >= ? AND key < ? AND substr(id, 1, ?) IN (?, ?)"
            among = first + forget.among.start, first + forget.among.stop
            connection.execute(statement, (*among, len(step) + 1, *prefixes_inside(step)))

    def delete(self) -> None:
        with self._store.transaction():
            self._store.write("DELETE FROM steps WHERE key BETWEEN ? AND ?", self._first, self._last)
            self._store.write("DELETE FROM large_values WHERE run = ?", self._run)

    def size(self) -> int:
        rows = "SELECT total(length(row)) FROM steps WHERE key BETWEEN ? AND ?"
        large = "SELECT total(length(value)) FROM large_values WHERE run = ?"
        return int(self._store.query(f"SELECT ({rows}) + ({large})", self._first, self._last, self._run)[0][0])

    def summaries(self) -> list[Step]:
        return [self._store.decode(data, Step) for data in self._select("")]

    def rows(self, *statuses: str, within: str | None = None) -> Iterator[Row]:
        """In the order in which they became ready. `within` keeps one step or pass, and the steps inside it."""
        clause = f"AND status IN ({','.join('?' * len(statuses))})" if statuses else ""
        parameters: list[Any] = list(statuses)
        if within is not None:
            clause += " AND (id = ? OR substr(id, 1, ?) IN (?, ?))"
            parameters += [within, len(within) + 1, *prefixes_inside(within)]
        return self.matching(clause, *parameters)

    def setting_state(self) -> Iterator[Row]:
        """The rows that have `sets` or `earlier_sets`."""
        return self.matching("AND sets_state")

    def columns(self, columns: str, clause: str, *parameters: Any) -> list[Any]:
        statement = f"SELECT {columns} FROM steps WHERE key BETWEEN ? AND ? {clause}"
        return self._store.query(statement, self._first, self._last, *parameters)

    def matching(self, clause: str, *parameters: Any) -> Iterator[Row]:
        fetched: dict[str, Any] = {}
        for data in self._select(clause, *parameters):
            row: Row = self._store.decode(data, Row)
            for place, digest in (row.large or {}).items():
                field, _, name = place.partition(".")
                if digest not in fetched:
                    fetched[digest] = self._fetch(digest)
                getattr(row, field)[name] = fetched[digest]
            row.large = None
            yield row

    def _columns(self, row: Row) -> tuple[Any, ...]:
        if self._large and not self._large.keys().isdisjoint(map(id, _given_values(row))):
            row = self._apart(row, new=False)
        data = self._encode(row)
        if len(data) > _LARGE_BYTES:
            # It may be huge, and its parts are about to be encoded again.
            del data
            data = self._encode(self._apart(row, new=True))
        self._note_borrowed(data)
        sets_state = bool(row.sets or row.earlier_sets)
        return self._first + row.position, row.id, row.status, data, row.reason, row.handled, sets_state, row.item

    def _note_borrowed(self, data: bytes) -> None:
        if self._run_id and (paths := data.count(b"/runs/")) and paths > data.count(f"/runs/{self._run_id}/".encode()):
            note_borrowed(self._store, self._run, data, self._run_id)

    def _select(self, clause: str, *parameters: Any) -> Iterator[bytes]:
        statement = f"SELECT row FROM steps WHERE key BETWEEN ? AND ? {clause} ORDER BY key"
        return (data for (data,) in self._store.scan(statement, self._first, self._last, *parameters))

    def _fetch(self, digest: str) -> Any:
        found = self._store.query("SELECT value FROM large_values WHERE run = ? AND digest = ?", self._run, digest)
        return self._store.decode(found[0][0] if found else b"", Any)

    def _apart(self, row: Row, new: bool) -> Row:
        """The row with its large values left out: those already stored, or else `new` ones."""
        for field in _VALUE_FIELDS:
            for name, value in (getattr(row, field) or {}).items():
                known = self._large.pop(id(value), None) or (self._keep(value) if new else None)
                if known is not None:
                    self._large[id(value)] = known
                    large = (row.large or {}) | {f"{field}.{name}": known[1]}
                    row = replace(row, large=large, **{field: getattr(row, field) | {name: None}})
        while len(self._large) > _LARGE_REMEMBERED:
            del self._large[next(iter(self._large))]
        return row

    def _keep(self, value: Any) -> tuple[Any, str] | None:
        data = self._encode(value)
        if len(data) < _LARGE_BYTES // 2:
            return None
        self._note_borrowed(data)
        digest = hashlib.sha256(data).hexdigest()
        self._store.write("INSERT OR IGNORE INTO large_values VALUES (?, ?, ?)", self._run, digest, data)
        return value, digest


def _given_values(row: Row) -> Iterable[Any]:
    """The values that many rows may share."""
    given = row.arguments.values() if row.arguments else ()
    return (*given, *row.read.values()) if row.read else given
