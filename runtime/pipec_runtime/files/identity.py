"""The digests of files and folders, and the notes that spare reading them again.

A note is a file that holds a digest and a line end, without which it was cut short. Its name comes from the device,
inode, size and modification time. An edit can hide from those, but not from the change time, `ctime`:

- For a file outside the store, the change time is part of the note's name.
- In the store, pipec itself moves that time whenever it makes or removes a hard link. There, a note holds if it is at
  least as new as the change time. Whoever links or unlinks finds the notes that hold first, and renews them after.
"""

import copy
import errno
import hashlib
import os
import stat
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Self

from msgspec import Struct, json

from pipec_model.values.cel.files import ABSENT
from pipec_runtime.files.trees import Entry, walk
from pipec_runtime.files.work import DIGESTS, WorkFolders, is_within

# A smaller file is read or copied about as fast as its note is found.
SMALL = 1 << 15
# A folder with no more entries than this is examined whenever it is asked about.
FEW = 64
_QUICK_COST = 128
_NOTE_BYTES = 65
_SECOND = 10**9
# The longest tick of the clock that the kernel stamps files with.
_TICK = _SECOND // 100
_WORTH_A_LONG_WAIT = 1 << 28
_STAMP = attrgetter("st_dev", "st_ino", "st_size", "st_mtime_ns")
_EXACT_STAMP = attrgetter("st_dev", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")


class Identity(Struct, frozen=True, weakref=True):
    """`entries` counts what a folder holds. `state` differs after a write, even one that put the content back."""

    digest: str
    size: int
    entries: int = 0
    state: int = 0
    has_links: bool = False


class TooMuch(Exception):
    """More than may be done without a thread to do it."""


class Scan:
    """How a file or folder looked at one moment. A file has one entry, with no name."""

    def __init__(self, path: str, entries: list[Entry], is_folder: bool) -> None:
        self.path = path
        self.entries = entries
        self.is_folder = is_folder

    @cached_property
    def files(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == "file"]

    @cached_property
    def changed_at(self) -> int:
        return max((entry.status.st_ctime_ns for entry in self.files), default=0)


class _Examined(Struct):
    """A large folder as it was at the time `at`. `work` counts the steps that had really run by then."""

    identity: Identity
    at: float
    cost: float
    work: int


class Identities:
    """Gives identities on any thread, and raises `OSError`. One that is `read_only` writes no note.

    It also remembers the identities of files that are absent: deleted on purpose, and able to be made again.
    """

    def __init__(self, work: WorkFolders, read_only: bool = False) -> None:
        self.work = work
        self._absent: dict[str, Identity] = {}
        self._read_only = read_only
        self._digests: dict[str, str] = {}
        self._folders: dict[str, _Examined] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._note_folders: dict[str, str] = {}
        self._steps_run = [0]
        self._budget: int | None = None

    def quick(self) -> Self:
        """One that raises `TooMuch` rather than take longer than starting a thread would."""
        twin = copy.copy(self)
        twin._budget = _QUICK_COST
        return twin

    def spend(self, size: int = 0, visits: int = 1) -> None:
        """Count visits to files, in which so many bytes are read or written."""
        if self._budget is not None:
            if visits > self._budget or size >= SMALL:
                raise TooMuch
            self._budget -= visits

    def note_work(self) -> None:
        """A step has really run, and may have changed any folder."""
        self._steps_run[0] += 1

    def note_absent(self, path: str, digest: str, size: int) -> None:
        ABSENT[path] = self._absent[path] = Identity(digest, size)

    def note_present(self, folder: str) -> None:
        for path in [path for path in list(self._absent) if is_within(path, folder)]:
            del self._absent[path]
            ABSENT.pop(path, None)

    def lacks(self, path: str) -> bool:
        """Whether a path is absent, or lies in a folder that is."""
        while self._absent and path not in self._absent:
            if path == (path := os.path.dirname(path)):
                return False
        return bool(self._absent)

    def of(self, path: str, roughly: bool = False) -> Identity:
        """A large folder is not examined again soon, unless a step has run since. `roughly` overlooks even that."""
        try:
            status = os.stat(path)
        except FileNotFoundError:
            if self._absent and (absent := self._absent.get(path) or self._absent.get(os.path.realpath(path))):
                return absent
            raise
        if not stat.S_ISDIR(status.st_mode):
            digest = self.of_file(path, status)
            return Identity(digest, status.st_size, state=hash((status.st_size, status.st_mtime_ns)))
        lock = self._locks.setdefault(path, threading.Lock())
        if not lock.acquire(blocking=self._budget is None):
            raise TooMuch
        try:
            return self._of_folder(path, roughly)
        finally:
            lock.release()

    def examined(self, path: str) -> tuple[float, float] | None:
        """When a large folder was last examined, by `time.monotonic`, and how long that takes."""
        return (known.at, known.cost) if (known := self._folders.get(path)) else None

    def scan(self, path: str) -> Scan:
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            return Scan(path, [Entry("", "file" if stat.S_ISREG(status.st_mode) else "other", path, status)], False)
        entries = list(islice(walk(path, lambda _: True, self.work.all), self._budget))
        self.spend(visits=len(entries) + 1)
        return Scan(path, entries, True)

    def of_file(self, path: str, status: os.stat_result) -> str:
        if not stat.S_ISREG(status.st_mode):
            # Reading a pipe would take its data from the step.
            raise OSError(errno.EINVAL, "not a regular file", path)
        self.spend()
        stamp, is_large = _stamp(status, exact=True), status.st_size >= SMALL
        digest = self._digests.get(stamp)
        if is_large and not digest:
            digest = self._noted(self._file_note(path, status), status.st_ctime_ns)
        if not digest:
            self.spend(status.st_size)
            is_settled = _settle([status], wait=is_large)
            digest, after = _read(path, is_large)
            if _stamp(after, exact=False) != _stamp(status, exact=False):
                raise OSError(errno.EBUSY, "it is being written", path)
            if not is_settled or after.st_ctime_ns != status.st_ctime_ns:
                return digest
            if is_large:
                self._write_note(self._file_note(path, status), digest)
        self._digests[stamp] = digest
        return digest

    def notes_of(self, scan: Scan) -> dict[str | None, tuple[str, str]]:
        """The notes that hold, each with its digest: by a file's name in the scan, and under None for a folder."""
        return {
            name: (note, digest)
            for name, note, changed_at in self._notes_for(scan)
            if (digest := self._noted(note, changed_at))
        }

    def renew(self, notes: Iterable[tuple[str, str]]) -> None:
        """After hard links were made or removed, and nothing else was done to the files."""
        for note, _ in notes:
            with suppress(OSError):
                os.utime(note)

    def inherit(self, scan: Scan, notes: dict[str | None, tuple[str, str]]) -> None:
        """Give a fresh copy the digests of its source."""
        for name, note, _ in self._notes_for(scan):
            if name in notes and notes[name][0] != note:
                self._write_note(note, notes[name][1])
        if not scan.is_folder and "" in notes:
            self._digests[_stamp(scan.entries[0].status, exact=True)] = notes[""][1]

    def _of_folder(self, path: str, roughly: bool) -> Identity:
        began, work, known = time.monotonic(), self._steps_run[0], self._folders.get(path)
        if known and (roughly or known.work == work) and began - known.at < max(1.0, 50 * known.cost):
            return known.identity
        cost = time.thread_time()
        scan = self.scan(path)
        cost = time.thread_time() - cost
        size = sum(entry.status.st_size for entry in scan.files)
        note = self._folder_note(scan) if len(scan.entries) > FEW else None
        digest = note and self._noted(note, scan.changed_at)
        if not digest:
            is_settled = note and _settle([entry.status for entry in scan.files], wait=True)
            whole = hashlib.sha256(b"folder")
            for entry in scan.entries:
                content = self.of_file(entry.path, entry.status) if entry.kind == "file" else _not_a_file(entry)
                whole.update(os.fsencode(f"{entry.name}\0{content}\0"))
            digest = whole.hexdigest()
            if note and is_settled:
                self._write_note(note, digest)
        state = hash(tuple([entry.status.st_mtime_ns for entry in scan.files]))
        identity = Identity(digest, size, len(scan.entries), state, any(entry.link for entry in scan.entries))
        if note:
            self._folders[path] = _Examined(identity, began, cost, work)
        return identity

    def _notes_for(self, scan: Scan) -> Iterable[tuple[str | None, str, int]]:
        for entry in scan.files:
            if entry.status.st_size >= SMALL:
                yield entry.name, self._file_note(entry.path, entry.status), entry.status.st_ctime_ns
        if len(scan.entries) > FEW:
            yield None, self._folder_note(scan), scan.changed_at

    def _file_note(self, path: str, status: os.stat_result) -> str:
        folder = self.work.holding(path)
        return f"{self._notes_in(folder)}/{_stamp(status, exact=folder is None)}"

    def _folder_note(self, scan: Scan) -> str:
        folder = self.work.holding(scan.path)
        names = [each.name if each.kind == "file" else f"{each.name}\0/{_not_a_file(each)}" for each in scan.entries]
        stamps = json.encode(list(map(_STAMP if folder else _EXACT_STAMP, [entry.status for entry in scan.files])))
        name = hashlib.sha256(stamps + os.fsencode("\0".join(names))).hexdigest()
        return f"{self._notes_in(folder)}/{name}"

    def _notes_in(self, work_folder: str | None) -> str:
        """One place for each file system, since a hard link may cross work folders, and each has its own clock."""
        if work_folder is None or work_folder == self.work.home:
            return f"{self.work.home}/{DIGESTS}"
        if work_folder not in self._note_folders:
            device = _device_of(work_folder)
            self._note_folders[work_folder] = next(each for each in self.work.all if _device_of(each) == device)
        return f"{self._note_folders[work_folder]}/{DIGESTS}"

    def _noted(self, note: str, changed_at: int) -> str | None:
        with suppress(OSError, UnicodeDecodeError):
            descriptor = os.open(note, os.O_RDONLY)
            try:
                # A change time in the future is from another machine's clock, and cannot be compared.
                if os.fstat(descriptor).st_mtime_ns >= changed_at or changed_at > time.time_ns() + _SECOND:
                    digest, line_end, _ = os.read(descriptor, _NOTE_BYTES).decode("ascii").partition("\n")
                    return digest if line_end else None
            finally:
                os.close(descriptor)
        return None

    def _write_note(self, note: str, digest: str) -> None:
        if not self._read_only:
            with suppress(OSError):
                with suppress(FileExistsError):
                    os.mkdir(os.path.dirname(note))
                with open(note, "wb", buffering=0) as file:
                    file.write(f"{digest}\n".encode())


def released_digest(top: str, identities: Identities) -> str:
    """A folder's digest as 0.1.0 made it, which differs only if the folder holds links. Those it always followed."""
    whole, followed = hashlib.sha256(b"folder"), set()
    pending = [("", {os.path.realpath(top)})]
    while pending:
        folder, above = pending.pop()
        for name in (os.path.join(folder, each) for each in sorted(os.listdir(os.path.join(top, folder)))):
            path = os.path.join(top, name)
            if os.path.isfile(path):
                content = identities.of_file(path, os.stat(path))
            elif not os.path.isdir(path) or (real := os.path.realpath(path)) in above:
                content = "other"
            elif real == identities.work.home:
                continue
            else:
                if os.path.islink(path):
                    if (link := os.lstat(path).st_ino) in followed:
                        raise OSError(errno.ELOOP, "it has several routes to one link", top)
                    followed.add(link)
                content = "folder"
                pending.append((name, above | {real}))
            whole.update(os.fsencode(f"{name}\0{content}\0"))
    return whole.hexdigest()


def _device_of(path: str) -> int | None:
    with suppress(OSError):
        return os.stat(path).st_dev
    return None


def _read(path: str, is_large: bool) -> tuple[str, os.stat_result]:
    with open(path, "rb", buffering=0) as file:
        digest = hashlib.file_digest(file, "sha256") if is_large else hashlib.sha256(file.read())
        return digest.hexdigest(), os.fstat(file.fileno())


def _stamp(status: os.stat_result, exact: bool) -> str:
    stamp = f"{status.st_dev}-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
    return f"{stamp}-{status.st_ctime_ns}" if exact else stamp


def _not_a_file(entry: Entry) -> str:
    return f"link {entry.link}" if entry.link else entry.kind


def _settle(statuses: list[os.stat_result], wait: bool) -> bool:
    """Whether another write would show in the files' times, if need be after a wait for the clock to move on.

    Some file systems count in two whole seconds, which only a huge file is worth waiting for.
    """
    now, until = time.time_ns(), 0
    for status in statuses:
        tick = _TICK if status.st_ctime_ns % _SECOND else 2 * _SECOND
        if abs(now - status.st_mtime_ns) < tick:
            if not wait or (tick > _TICK and status.st_size < _WORTH_A_LONG_WAIT):
                return False
            until = max(until, status.st_mtime_ns + tick)
    if until:
        time.sleep((until - now) / _SECOND)
    return True
