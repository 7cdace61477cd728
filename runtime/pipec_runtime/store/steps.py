"""The stored steps of one run."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from pipec_runtime.records.row import Row, Try
from pipec_runtime.records.run import Step
from pipec_runtime.records.step_ids import prefixes_inside
from pipec_runtime.scheduler.messages import Forget
from pipec_runtime.store.database import Store
from pipec_runtime.store.large_values import LargeValues
from pipec_runtime.store.leftovers import note_borrowed

# sqlite3 binds None and booleans far more slowly than text and numbers.
_ONE_ROW = "(?, ?, ?, ?, nullif(?, ''), ?, ?, nullif(?, -1))"
_SAVE = f"INSERT OR REPLACE INTO steps (key, id, status, row, reason, handled, sets_state, item) VALUES {_ONE_ROW}"
_SAVE_SEVERAL = [_SAVE + f", {_ONE_ROW}" * more for more in range(8)]
_RUN_SPAN = 1 << 32


class Steps:
    """Each step is one row of JSON, with the columns that steps are searched by."""

    def __init__(self, store: Store, run: int, run_id: str = "") -> None:
        """With its `run_id`, saving also notes which files of other runs the rows name."""
        self._run_id = run_id
        self._store = store
        self._run = run
        self._first = run * _RUN_SPAN
        self._last = self._first + _RUN_SPAN - 1
        self._encode = store.codec.encode
        self._large = LargeValues(store, run, self._note_borrowed)

    def save(self, rows: Sequence[Row]) -> None:
        """All or none of them."""
        if 0 < len(rows) <= len(_SAVE_SEVERAL):
            self._store.write(_SAVE_SEVERAL[len(rows) - 1], *chain.from_iterable(map(self._columns, rows)))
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

    def has_live_jobs(self) -> bool:
        """Whether a batch system may be working for the run, even if that has no process."""
        return any(row.live_job for row in self.rows("running"))

    def rows_within(self, prefix: str, position: int) -> Iterator[Row]:
        """Those of a pass or call, by how their ids begin. The rows before the position are not looked at."""
        return self.matching("AND substr(id, 1, ?) = ?", len(prefix), prefix, position=position)

    def setting_state(self) -> Iterator[Row]:
        """The rows that have `sets` or `earlier_sets`."""
        return self.matching("AND sets_state")

    def columns(self, columns: str, clause: str, *parameters: Any) -> list[Any]:
        statement = f"SELECT {columns} FROM steps WHERE key BETWEEN ? AND ? {clause}"
        return self._store.query(statement, self._first, self._last, *parameters)

    def matching(self, clause: str, *parameters: Any, position: int = 0) -> Iterator[Row]:
        return map(self._large.decoder(), self._select(clause, *parameters, position=position))

    def _columns(self, row: Row) -> tuple[Any, ...]:
        data = self._large.encode(row)
        self._note_borrowed(data)
        handled, sets_state = 1 if row.handled else 0, 1 if row.sets or row.earlier_sets else 0
        item = -1 if row.item is None else row.item
        return self._first + row.position, row.id, row.status, data, row.reason or "", handled, sets_state, item

    def _note_borrowed(self, data: bytes) -> None:
        if self._run_id and (paths := data.count(b"/runs/")) and paths > data.count(f"/runs/{self._run_id}/".encode()):
            note_borrowed(self._store, self._run, data, self._run_id)

    def _select(self, clause: str, *parameters: Any, position: int = 0) -> Iterator[bytes]:
        statement = f"SELECT row FROM steps WHERE key BETWEEN ? AND ? {clause} ORDER BY key"
        return (data for (data,) in self._store.scan(statement, self._first + position, self._last, *parameters))
