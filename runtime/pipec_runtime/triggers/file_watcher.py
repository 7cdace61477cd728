"""Finds the files that match a pattern and have stopped changing, on a thread of its own.

The kernel tells of changes at once, but not on a network file system, nor past its limits. So the folder is also
searched from time to time: each second if that is cheap, and otherwise so seldom that it costs little.
"""

import hashlib
import os
import stat
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from pipec_runtime.triggers.server_log import is_transient, message_of

SEARCH_SECONDS = 1.0
# The pause after a search, as a multiple of the processor time that it took.
PAUSE_PER_SEARCH = 200
_TURN_SECONDS = 0.2
_MOST_READY = 200


class Arrival(Struct):
    """A file that has settled. It has either a `digest` or a `problem`."""

    path: str
    stamp: str
    digest: str | None = None
    problem: str | None = None


class Pattern:
    """`root` is the deepest folder that has no wildcard. As in a shell, a wildcard matches no hidden name."""

    def __init__(self, folder: Path, text: str) -> None:
        parts = Path(text).parts
        fixed = next((place for place, part in enumerate(parts) if set(part) & set("*?[")), len(parts) - 1)
        self.root = os.path.normpath(folder.joinpath(*parts[:fixed]))
        self.parts = (*parts[fixed:], "*") if parts[-1] == "**" else parts[fixed:]

    def matches(self, path: str) -> bool:
        return _matches(path.removeprefix(self.root).strip(os.sep).split(os.sep), self.parts)

    def search(self) -> Iterator[str]:
        pending = [(self.root, self.parts)]
        while pending:
            folder, (part, *rest) = pending.pop()
            if part == "**":
                pending.append((folder, tuple(rest)))
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
                for entry in (each for each in entries if _name_matches(each.name, part)):
                    if not rest:
                        yield entry.path
                    elif entry.is_dir(follow_symlinks=part != "**"):
                        pending.append((entry.path, (part, *rest) if part == "**" else tuple(rest)))


class FileWatcher:
    """Puts each settled file in `ready`, once for each stamp, unless `is_taken` has that path and stamp.

    `refusal` says why a path may not be read, if so. `problem` is the fault that keeps it from searching, if any.
    """

    def __init__(
        self,
        pattern: Pattern,
        settle: float,
        is_taken: Callable[[str, str], bool],
        refusal: Callable[[str], str | None],
    ) -> None:
        self.ready: deque[Arrival] = deque()
        self.problem: str | None = None
        self._pattern = pattern
        self._settle = settle
        self._is_taken = is_taken
        self._refusal = refusal
        self._stamps: dict[str, str] = {}
        # When each will have settled, the earliest first.
        self._settling: OrderedDict[str, float] = OrderedDict()
        self._next_search = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="pipec-files", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        # It may be reading a large file.
        self._thread.join(timeout=2)

    def _work(self) -> None:
        while not self._closing.is_set():
            try:
                for paths in self._changes():
                    self._turn(paths)
                    self.problem = None
            except Exception as fault:
                self.problem = message_of(fault)
                self._closing.wait(SEARCH_SECONDS)

    def _changes(self) -> Iterator[list[str]]:
        """A few times a second, the paths that have changed. It ends when the root is made, removed or replaced."""
        from watchfiles import watch

        root, identity = self._pattern.root, _identity(self._pattern.root)
        self._next_search = 0.0
        # The root may not exist, or the kernel may have no watches left.
        with suppress(OSError, RuntimeError):
            for changes in watch(
                root,
                watch_filter=None,
                recursive=len(self._pattern.parts) > 1,
                debounce=int(_TURN_SECONDS * 1000),
                rust_timeout=int(_TURN_SECONDS * 1000),
                yield_on_timeout=True,
                stop_event=self._closing,
                force_polling=False,
                ignore_permission_denied=True,
            ):
                yield [path for _, path in changes]
                if _identity(root) != identity:
                    return
        while not self._closing.wait(_TURN_SECONDS) and _identity(root) == identity:
            yield []

    def _turn(self, changed: list[str]) -> None:
        pattern = self._pattern
        for path in sorted(changed):
            if pattern.matches(path):
                self._look_at(path, stamp_of(path))
            elif len(pattern.parts) > 1 and f"{os.sep}." not in path.removeprefix(pattern.root) and os.path.isdir(path):
                # Nothing is told of the files in a folder that was moved here.
                self._next_search = min(self._next_search, time.monotonic() + SEARCH_SECONDS)
        if time.monotonic() >= self._next_search:
            self._search()
        while self._settling and len(self.ready) < _MOST_READY and not self._closing.is_set():
            path, settled_at = next(iter(self._settling.items()))
            if settled_at > time.monotonic():
                break
            self._read(path)

    def _search(self) -> None:
        began = time.thread_time()
        found = {path: stamp_of(path) for path in self._pattern.search()}
        changed = [(stamp, path) for path, stamp in found.items() if stamp and stamp != self._stamps.get(path)]
        for stamp, path in sorted(changed):
            self._look_at(path, stamp)
        for path in self._stamps.keys() - found.keys():
            self._look_at(path, None)
        self._next_search = time.monotonic() + max(SEARCH_SECONDS, PAUSE_PER_SEARCH * (time.thread_time() - began))

    def _look_at(self, path: str, stamp: str | None) -> None:
        if stamp == self._stamps.get(path):
            return
        self._settling.pop(path, None)
        if stamp is None:
            del self._stamps[path]
            return
        self._stamps[path] = stamp
        if not self._is_taken(path, stamp):
            self._settling[path] = time.monotonic() + self._settle

    def _read(self, path: str) -> None:
        arrival = Arrival(path, self._stamps[path], problem=self._refusal(path))
        try:
            if arrival.problem is None and stamp_of(path) == arrival.stamp:
                with open(path, "rb") as file:
                    arrival.digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            if is_transient(error):
                raise
            arrival.problem = f"the file cannot be read: {error.strerror}"
        del self._settling[path]
        if (stamp := stamp_of(path)) == arrival.stamp:
            self.ready.append(arrival)
        self._look_at(path, stamp)


def stamp_of(path: str) -> str | None:
    """Text that changes whenever the file does, and sorts by its age. None unless it is a regular file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return f"{status.st_mtime_ns:020}-{status.st_ctime_ns}-{status.st_size}-{status.st_ino}"


def _identity(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _name_matches(name: str, part: str) -> bool:
    return fnmatchcase(name, part) and (part.startswith(".") or not name.startswith("."))


def _matches(names: Sequence[str], parts: Sequence[str]) -> bool:
    if not names or not parts:
        return not names and not parts
    if parts[0] == "**" and _matches(names, parts[1:]):
        return True
    return _name_matches(names[0], parts[0]) and _matches(names[1:], parts if parts[0] == "**" else parts[1:])
