"""Opening the store, its transactions, and what its faults mean to a user."""

import errno
import fcntl
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from msgspec import DecodeError

from pipec_model.errors import PipecError
from pipec_runtime.files.work import RUNS, WorkFolders, mark_as_work_folder
from pipec_runtime.store.codec import DEFAULT_NAME, Codec
from pipec_runtime.store.connections import HeldConnection

# To change the format, raise this and add `formats/N.sql`, which makes format N out of the one before.
VERSION = 2
FORMATS = Path(__file__).with_name("formats")
APPLICATION_ID = int.from_bytes(b"pipe")
BUSY_SECONDS = 30.0

# A checkpoint waits for the disk, which at the default of 1,000 pages is a third of a commit's cost. The log grows for
# as long as anyone reads, and only a size limit makes it shrink afterwards.
_SETTINGS = """
    PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864
"""

_FAULTS = (sqlite3.Error, OSError, MemoryError, OverflowError)
_ADVICE = {
    sqlite3.SQLITE_TOOBIG: "a value is too large for it, or for the memory that is left. Pass large data as a File",
    sqlite3.SQLITE_FULL: "its disk is full. Free some space (`pipec runs space` shows what runs take), then try again",
    sqlite3.SQLITE_IOERR: "its disk refused a read or write, and may be full. Free some space, then try again",
    sqlite3.SQLITE_BUSY: "another program keeps it locked. Close that program, then try again",
    sqlite3.SQLITE_CORRUPT: "it is damaged. Restore it from a backup, or move it away to start a new one",
    sqlite3.SQLITE_NOTADB: "it is damaged, or no run store. Move it away to start a new one",
    sqlite3.SQLITE_READONLY: "it is read-only. Set PIPEC_HOME to a folder that you can write",
    sqlite3.SQLITE_PROTOCOL: "its file system lacks the locks that it needs. Set PIPEC_HOME to a local disk",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Set PIPEC_HOME to a folder that you can write",
}
_LIKE_SQLITE = {
    errno.ENOSPC: sqlite3.SQLITE_FULL,
    errno.EDQUOT: sqlite3.SQLITE_FULL,
    errno.EROFS: sqlite3.SQLITE_READONLY,
    errno.EACCES: sqlite3.SQLITE_CANTOPEN,
    errno.ENOLCK: sqlite3.SQLITE_PROTOCOL,
    errno.ENOSYS: sqlite3.SQLITE_PROTOCOL,
}


class Store:
    """Makes no file until something is written. One thread at a time may use it.

    `work_dir` gives that setting. It is asked only when something new needs a place.
    """

    def __init__(self, home: Path, work_dir: Callable[[], str | None] = lambda: None) -> None:
        # With no link in it, a path in the store has one spelling, also after a step has resolved it.
        leads_nowhere = os.path.islink(home) and not os.path.exists(home)
        self.home = Path(os.path.abspath(home) if leads_nowhere else os.path.realpath(home))
        self.path = self.home / "runs.sqlite"
        # It holds every run's lock, and the files of those that had no `work_dir`.
        self.runs_folder = self.home / RUNS
        self._work_dir = work_dir
        self._held: HeldConnection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._held is not None:
            self._held.close()
            self._held = None

    @cached_property
    def codec(self) -> Codec:
        return Codec(self.home)

    def encode(self, value: Any) -> bytes:
        return self.codec.encode(value)

    def decode(self, data: bytes, type: Any) -> Any:
        try:
            return self.codec.decode(data, type)
        except DecodeError:
            raise self.unavailable(_ADVICE[sqlite3.SQLITE_CORRUPT]) from None

    def run_folder(self, run_id: str) -> Path:
        """Where a run's logs and step folders are."""
        found = self.query("SELECT path FROM run_folders WHERE id = ?", run_id)
        return Path(self.decode(found[0][0], str)) if found else self.runs_folder / run_id

    def make_run_folder(self, run_id: str) -> Path:
        folder = self.work_folder() / RUNS / run_id
        if folder.parent != self.runs_folder:
            self.write("INSERT OR REPLACE INTO run_folders VALUES (?, ?)", run_id, self.encode(str(folder)))
        with self.explaining_faults():
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    def work_folder(self) -> Path:
        """Where new files go: the store's own folder, or its subfolder of `work_dir`, which is made at first use."""
        if (work_dir := self._work_dir()) is None:
            return self.home
        work_dir = os.path.realpath(work_dir)
        with self.transaction():
            path = next((each for each in self.work_folders().owned[1:] if os.path.dirname(each) == work_dir), None)
            if path is None:
                project = re.sub(r"\W+", "-", self.home.parent.name, flags=re.ASCII).strip("-")[:40]
                path = os.path.join(work_dir, f"{project or 'pipec'}-{os.urandom(6).hex()}")
                self.write("INSERT INTO work_folders VALUES (?, ?, ?)", self.encode(path), path, self._inode())
            try:
                mark_as_work_folder(path, str(self.home))
            except OSError as error:
                message = f"cannot use the `work_dir` {work_dir}: {error.strerror}"
                raise PipecError("store_unavailable", message) from None
        return Path(path)

    def work_folders(self) -> WorkFolders:
        """A copy of a database is another file, which is how it knows that its original's folders are not its own."""
        known, owned = [str(self.home)], [str(self.home)]
        for stored, written, inode in self.query("SELECT path, written, inode FROM work_folders ORDER BY rowid"):
            known.append(path := self.decode(stored, str))
            # A folder inside the project has been moved or copied along with it.
            if path != written or inode == self._inode():
                owned.append(path)
        return WorkFolders(known[0], tuple(known), tuple(owned))

    def file_key(self, file: Path) -> str:
        """Relative, so that a project keeps its state and queues when it is moved with its store."""
        return os.path.relpath(file.resolve(), self.home.resolve().parent)

    def query(self, statement: str, *parameters: Any) -> list[Any]:
        return list(self.scan(statement, *parameters))

    def scan(self, statement: str, *parameters: Any) -> Iterator[Any]:
        """The rows of a query, one by one; none while there is no store."""
        with self.explaining_faults():
            if self._held is not None or self._stat() is not None:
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

    def write(self, statement: str, *parameters: Any) -> sqlite3.Cursor:
        """One statement, as part of the open transaction or else as one of its own."""
        try:
            return self._open().execute(statement, parameters)
        except _FAULTS as error:
            raise self._explained(error) from None

    def insert(self, statement: str, *parameters: Any) -> int:
        """Gives the new row's number."""
        return self.write(statement, *parameters).lastrowid or 0

    def give_space_back(self) -> None:
        with self.explaining_faults():
            self._open().executescript("PRAGMA incremental_vacuum")

    def survive_power_loss(self) -> None:
        with self.explaining_faults():
            self._open().executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")

    @contextmanager
    def explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            raise self._explained(error) from None

    def unavailable(self, cause: str) -> PipecError:
        return PipecError("store_unavailable", f"cannot use the run store {self.path}: {cause}")

    def _explained(self, error: Exception) -> PipecError:
        if isinstance(error, MemoryError | OverflowError):
            return self.unavailable(_ADVICE[sqlite3.SQLITE_TOOBIG])
        if isinstance(error, OSError):
            if error.errno in _LIKE_SQLITE:
                return self.unavailable(_ADVICE[_LIKE_SQLITE[error.errno]])
            if os.path.lexists(self.home) and not os.path.isdir(self.home):
                return self.unavailable(f"{self.home} is not a folder. Move it away, or set PIPEC_HOME to a folder")
            return self.unavailable(f"{error.strerror}: {error.filename}" if error.filename else str(error))
        return self.unavailable(_ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error)))

    def _stat(self) -> os.stat_result | None:
        try:
            return os.stat(self.path)
        except FileNotFoundError:
            return None

    def _inode(self) -> str:
        with self.explaining_faults():
            return str(self.path.stat().st_ino)

    def _open(self) -> sqlite3.Connection:
        if self._held is None:
            self.home.mkdir(parents=True, exist_ok=True)
            with _turn_at(self.home):
                self._held = HeldConnection(self.path, self._connect)
        elif not self._held.connection.in_transaction and not self._is_in_place(self._held):
            raise self.unavailable("it was deleted or replaced while in use")
        return self._held.connection

    def _is_in_place(self, held: HeldConnection) -> bool:
        """SQLite would go on writing to a deleted file, where nobody could read it."""
        facts = self._stat()
        return facts is not None and (facts.st_dev, facts.st_ino) == held.file

    def _connect(self) -> sqlite3.Connection:
        # SQLite takes an empty file for a new database, which it is only if no run was ever started here.
        if (facts := self._stat()) and not facts.st_size and self.runs_folder.exists():
            raise self.unavailable(_ADVICE[sqlite3.SQLITE_CORRUPT])
        if facts is None:
            # SQLite's own mode is 644 at most, which would keep out a group that the umask lets in.
            self.path.touch()
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            version = self._format_of(connection)
            if version == 0:
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
                if self.home.name == DEFAULT_NAME:
                    (self.home / ".gitignore").write_text("*\n", encoding="utf-8")
            connection.executescript(_SETTINGS)
            for newer in range(version + 1, VERSION + 1):
                script = (FORMATS / f"{newer}.sql").read_text(encoding="utf-8")
                marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {newer}"
                connection.executescript(f"BEGIN IMMEDIATE; {script}; {marks}; COMMIT")
        except BaseException:
            connection.close()
            raise
        return connection

    def _format_of(self, connection: sqlite3.Connection) -> int:
        """0 for a new database."""
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        if application != APPLICATION_ID and (version or connection.execute("SELECT 1 FROM sqlite_master").fetchone()):
            raise self.unavailable("it is another program's database. Move it away, or set PIPEC_HOME")
        if version > VERSION:
            raise self.unavailable(f"a newer pipec wrote it (format {version}; this one reads {VERSION}). Upgrade")
        return version


@contextmanager
def _turn_at(folder: Path) -> Iterator[None]:
    """Switching to WAL does not wait for a busy database, so processes that open the store take turns."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        # Closing alone would leave the lock with a child that was forked meanwhile.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
