"""Opening the store, its transactions, and what its faults mean to a user."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from msgspec import DecodeError, json

from pipec_model.errors import PipecError

VERSION = 1
BUSY_SECONDS = 30.0

_ADVICE = {
    sqlite3.SQLITE_FULL: "its disk is full. Free some space (`pipec runs space` shows what runs take), then try again",
    sqlite3.SQLITE_IOERR: "its disk refused a read or write, and may be full",
    sqlite3.SQLITE_BUSY: "another program keeps it locked. Close that program, then try again",
    sqlite3.SQLITE_CORRUPT: "it is damaged. Restore it from a backup, or move it away to start a new one",
    sqlite3.SQLITE_NOTADB: "it is damaged, or no run store. Move it away to start a new one",
    sqlite3.SQLITE_READONLY: "it is read-only. Set PIPEC_HOME to a folder that you can write",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Set PIPEC_HOME to a folder that you can write",
}


class Store:
    """Makes no file until something is written. One thread at a time may use it."""

    def __init__(self, home: Path) -> None:
        self.home = Path(os.path.abspath(home))
        self.path = self.home / "runs.sqlite"
        self._connection: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None and self._connection.in_transaction

    def decode(self, data: bytes, type: Any) -> Any:
        try:
            return json.decode(data, type=type)
        except DecodeError:
            raise self.unavailable(_ADVICE[sqlite3.SQLITE_CORRUPT]) from None

    def run_folder(self, run_id: str) -> Path:
        return self.home / "runs" / run_id

    def query(self, statement: str, *parameters: Any) -> list[Any]:
        return list(self.scan(statement, *parameters))

    def scan(self, statement: str, *parameters: Any) -> Iterator[Any]:
        """The rows of a query, one by one; none while there is no store."""
        if self._connection is not None or self.path.exists():
            with self.explaining_faults():
                yield from self._open().execute(statement, parameters)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Takes the write lock at once: SQLite does not wait for a lock that a reader upgrades to. May be nested."""
        with self.explaining_faults():
            connection = self._open()
            if connection.in_transaction:
                yield connection
                return
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def write_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        """`transaction` for one statement, without its cost."""
        connection = self._connection
        assert connection is not None
        try:
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                connection.executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def survive_power_loss(self) -> None:
        with self.explaining_faults():
            self._open().executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")

    @contextmanager
    def explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from None

    def unavailable(self, cause: str) -> PipecError:
        return PipecError("store_unavailable", f"cannot use the run store {self.path}: {cause}")

    def _explained(self, error: sqlite3.Error | OSError) -> PipecError:
        if isinstance(error, OSError):
            return self.unavailable(f"{error.strerror}: {error.filename}" if error.filename else str(error))
        return self.unavailable(_ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error)))

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self.home.mkdir(parents=True, exist_ok=True)
            # Switching to WAL does not wait for a busy database, so processes that open the store take turns.
            folder = os.open(self.home, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                self._connection = self._connect()
            finally:
                os.close(folder)
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise self.unavailable(f"a newer pipec wrote it (format {version}; this one reads {VERSION}). Upgrade")
            if version == 0:
                schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                connection.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {VERSION}; COMMIT")
                if self.home.name == ".pipec":
                    (self.home / ".gitignore").write_text("*\n", encoding="utf-8")
            connection.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            connection.close()
            raise
        return connection
