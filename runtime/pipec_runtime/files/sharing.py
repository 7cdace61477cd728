"""Sharing a result's files between runs and the cache, so that no step can change another run's.

A file is shared by reflink, else by hard link, else by copy. Linking a huge tree file by file would take seconds, so
such a tree lies once under `shared/`, and the cache entry's and the steps' folders are symbolic links to it.

Before a step really runs on a file that another run has too, its own run takes a copy. A file that only the cache
shares needs none, since a changed entry is never served. That leaves a race with a run that links to the entry while
the step works. So the step's run marks the entry as in use and then counts the links, while the other run links and
then looks for the mark: at least one of them sees the other, and copies.
"""

import fcntl
import hashlib
import os
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from pipec_runtime.files.companions import Listings
from pipec_runtime.files.copies import copy_file, reflink, replace_with_copy, require_unchanged, take_mode_and_times
from pipec_runtime.files.folders import make_folders, remove
from pipec_runtime.files.identity import FEW, SMALL, Identities, Scan
from pipec_runtime.files.trees import Entry, walk
from pipec_runtime.files.work import RUNS, SHARED, UPLOADS, WorkFolders, is_within, new_draft, work_folder_of

# A result with more entries than this is shared as one tree.
HUGE = 1000
OWN_COPY = ".own"
_IN_USE = "in_use"


def bring(paths: list[str], source: str, folder: str, identities: Identities) -> None:
    """Give a step's folder these files of a cache entry's, or of another step's. Raises `OSError`."""
    if not is_in_use(source, identities.work):
        if os.path.islink(source):
            identities.spend(SMALL)
        if not link_to_tree(source, folder, identities.work):
            share_all(paths, source, folder, identities)
        if not is_in_use(source, identities.work):
            return
        remove(folder)
    share_all(paths, source, folder, identities, may_link=False)


def share_all(paths: Iterable[str], source: str, target: str, identities: Identities, may_link: bool = True) -> int:
    """Share files and folders that lie in `source` into the same places in `target`. Gives the number of entries."""
    entries, last = 0, None
    # In this order a folder comes just before all that it holds, which is shared with it.
    for path in sorted(paths, key=lambda path: path.split(os.sep)):
        if last is None or not is_within(path, last):
            entries += share(last := path, target + path.removeprefix(source), identities, may_link)
    return entries


def share(source: str, target: str, identities: Identities, may_link: bool = True) -> int:
    """Give `target` what `source` has, with its modes, times, links and known digests, and count the entries.

    A link into the store is replaced by what it leads to, since that may be cleared. Any other link stays one.
    """
    work, status = identities.work, os.lstat(source)
    make_folders(os.path.dirname(target))
    if stat.S_ISREG(status.st_mode) and status.st_size < SMALL:
        identities.spend()
        copy_file(source, target, status)
        return 1
    real = work.real_path(source)
    if not work.holding(real):
        os.symlink(real, target)
        return 1
    scan = identities.scan(real)
    notes = identities.notes_of(scan)
    top = Entry("", "folder", real, os.stat(real))
    entries = [top, *walk(real, lambda path: bool(work.holding(path)), work.all)] if scan.is_folder else scan.entries
    try:
        for entry in entries:
            is_worth_a_link = entry.status.st_size >= SMALL or len(entries) > FEW
            links = may_link and is_worth_a_link and not _is_upload(entry.path, work)
            _place(entry, f"{target}/{entry.name}" if entry.name else target, identities, links)
    finally:
        identities.renew(notes.values())
    for entry in reversed(entries):
        if entry.kind == "folder":
            take_mode_and_times(f"{target}/{entry.name}", entry.status)
    if notes:
        identities.inherit(identities.scan(target), notes)
    return len(entries)


def link_to_tree(source: str, folder: str, work: WorkFolders) -> bool:
    """Make a step's folder lead to the shared tree that `source` leads to, if there is one in its work folder."""
    if not os.path.islink(source):
        return False
    with holding_trees(work):
        tree = os.path.realpath(source)
        if os.path.dirname(tree) != f"{work_folder_of(os.path.dirname(folder))}/{SHARED}" or not os.path.isdir(tree):
            return False
        os.symlink(link_text(tree), folder)
    return True


def link_text(tree: str) -> str:
    """From a step's folder or a cache entry. It is relative, so that a project can move."""
    return f"../../{SHARED}/{os.path.basename(tree)}"


@contextmanager
def holding_trees(work: WorkFolders, alone: bool = False) -> Iterator[None]:
    """Whoever makes a link to a tree holds this, and whoever removes trees holds it `alone`, or raises `OSError`."""
    with open(f"{work.home}/trees.lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        try:
            yield
        finally:
            # Closing alone would leave the lock with a child that was forked meanwhile.
            fcntl.flock(lock, fcntl.LOCK_UN)


def trees_of_runs(work_folder: str) -> set[str]:
    """The names of the shared trees that any step's folder leads to."""
    found = set()
    with suppress(FileNotFoundError):
        for run in os.listdir(f"{work_folder}/{RUNS}"):
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(f"{work_folder}/{RUNS}/{run}") as listing:
                for link in [item.path for item in listing if item.is_symlink()]:
                    with suppress(FileNotFoundError):
                        found.add(os.path.basename(os.readlink(link)))
    return found


def is_in_use(source: str, work: WorkFolders) -> bool:
    """Whether some run's step may be changing the files of this step folder or cache entry."""
    try:
        runs = os.listdir(f"{work.home}/{_IN_USE}")
    except FileNotFoundError:
        return False
    return any(os.path.exists(f"{work.home}/{_IN_USE}/{run}/{_mark_of(source)}") for run in runs)


def forget_use(run_id: str, work: WorkFolders) -> None:
    remove(f"{work.home}/{_IN_USE}/{run_id}")


class OwnCopies:
    """Makes sure that the files which one run's steps work on are shared with no other run. Any thread may use it."""

    def __init__(self, work: WorkFolders, run_folder: str, listings: Listings) -> None:
        self._work = work
        self._run_id = os.path.basename(run_folder)
        self._listings = listings
        self._cached: dict[str, str] = {}
        self._owned: set[str] = set()
        self._locks: dict[str, threading.Lock] = {}

    def note_cached(self, folder: str, cached: str) -> None:
        """A step's folder has the same files as a cache entry's."""
        self._cached[folder] = cached

    def take(self, paths: Iterable[str], identities: Identities) -> None:
        """For these files and folders, and the files' companions. Raises `OSError`, or `TooMuch`."""
        for path in paths:
            while path not in self._owned and (folder := self._work.step_folder_of(path)):
                lock = self._locks.setdefault(folder, threading.Lock())
                if lock.locked():
                    identities.spend(SMALL)
                with lock:
                    self._take(path, folder, identities)
                if os.path.islink(path) and path != folder:
                    path = os.path.realpath(path)

    def forget(self, folder: str) -> None:
        """The folder's files are about to be made again."""
        self._owned = {path for path in list(self._owned) if not is_within(path, folder)}
        self._cached.pop(folder, None)

    def release(self) -> None:
        forget_use(self._run_id, self._work)

    def _take(self, path: str, folder: str, identities: Identities) -> None:
        if path in self._owned:
            return
        if os.path.islink(folder) and not os.readlink(folder).endswith(OWN_COPY):
            identities.spend(SMALL)
            _leave_tree(folder, identities)
            self._cached.pop(folder, None)
        above, name = os.path.split(path)
        group = self._listings.of(above).like(name) if os.path.isfile(path) else []
        for each in (path, *(each for each in group if each != path and os.path.isfile(each))):
            if each not in self._owned and os.path.exists(each):
                self._take_one(each, folder, identities)
            self._owned.add(each)

    def _take_one(self, path: str, folder: str, identities: Identities) -> None:
        scan = identities.scan(path)
        if len(scan.entries) <= FEW and all(_is_small_and_alone(entry.status) for entry in scan.files):
            return
        cached = self._cached.get(folder)
        for source in filter(None, (folder, cached)):
            make_folders(marks := f"{self._work.home}/{_IN_USE}/{self._run_id}")
            os.close(os.open(f"{marks}/{_mark_of(source)}", os.O_CREAT | os.O_WRONLY, 0o666))
        if cached and os.path.islink(cached):
            identities.spend(SMALL)
            if os.path.basename(os.path.realpath(cached)) in trees_of_runs(work_folder_of(os.path.dirname(folder))):
                cached = None
        scan = identities.scan(path)
        shared = [
            entry
            for entry in scan.files
            if entry.status.st_nlink > 1
            and is_within(entry.path, f"{self._work.holding(entry.path)}/{RUNS}")
            and entry.status.st_nlink > 1 + _is_same(entry, cached and cached + entry.path.removeprefix(folder))
            and not os.path.islink(entry.path)
        ]
        if shared:
            identities.spend(SMALL)
            _replace_with_copies(scan, shared, os.path.dirname(folder), identities)


def _place(entry: Entry, target: str, identities: Identities, may_link: bool) -> None:
    if entry.kind == "folder":
        os.mkdir(target)
    elif entry.kind == "link":
        os.symlink(entry.link, target)
    elif entry.kind == "other":
        os.mknod(target, entry.status.st_mode, entry.status.st_rdev)
    elif not (may_link and (reflink(entry.path, target, entry.status) or _link(entry, target))):
        identities.spend(entry.status.st_size)
        copy_file(entry.path, target, entry.status)


def _link(entry: Entry, target: str) -> bool:
    try:
        try:
            os.link(entry.path, target)
        except FileExistsError:
            os.remove(target)
            os.link(entry.path, target)
    except FileNotFoundError:
        raise
    except OSError:
        # Another file system, one without hard links, or a file that has as many as it may.
        return False
    require_unchanged(entry.path, os.lstat(target), entry.status)
    return True


def _leave_tree(folder: str, identities: Identities) -> None:
    """Point a step's folder at a copy of its shared tree. A link can be swapped at once, and a folder cannot."""
    draft, link = new_draft(os.path.dirname(folder)), new_draft(os.path.dirname(folder))
    try:
        for name in os.listdir(folder):
            share(f"{folder}/{name}", f"{draft}/{name}", identities, may_link=False)
        remove(folder + OWN_COPY)
        os.rename(draft, folder + OWN_COPY)
        os.symlink(os.path.basename(folder) + OWN_COPY, link)
        os.replace(link, folder)
    finally:
        remove(draft)


def _replace_with_copies(scan: Scan, shared: list[Entry], run_folder: str, identities: Identities) -> None:
    notes = identities.notes_of(scan)
    folders = {folder: os.stat(folder) for folder in {os.path.dirname(entry.path) for entry in shared}}
    try:
        for folder, status in folders.items():
            if not status.st_mode & stat.S_IWUSR:
                os.chmod(folder, status.st_mode | stat.S_IWUSR)
        for entry in shared:
            replace_with_copy(entry.path, entry.path, new_draft(run_folder), entry.status)
    finally:
        identities.renew(notes.values())
        for folder, status in folders.items():
            take_mode_and_times(folder, status)
    identities.inherit(identities.scan(scan.path), notes)


def _is_small_and_alone(status: os.stat_result) -> bool:
    return status.st_size < SMALL and status.st_nlink == 1


def _is_same(entry: Entry, other: str | None) -> bool:
    with suppress(OSError):
        return other is not None and os.path.samestat(entry.status, os.lstat(other))
    return False


def _is_upload(path: str, work: WorkFolders) -> bool:
    return is_within(path, f"{work.holding(path)}/{UPLOADS}")


def _mark_of(source: str) -> str:
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:32]
