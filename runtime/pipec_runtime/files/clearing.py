"""Removing files from the work folders, apart from those that something still needs."""

import fcntl
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from pipec_runtime.files.companions import possible_companions
from pipec_runtime.files.folders import all_below, remove
from pipec_runtime.files.identity import SMALL, Identities, Scan
from pipec_runtime.files.sharing import holding_trees, trees_of_runs
from pipec_runtime.files.trees import Entry, next_hop
from pipec_runtime.files.work import CACHE, DRAFT, SHARED, WorkFolders, new_draft

# How far below a run's folder a `Dir` is looked for, to keep its digest known.
_DIR_DEPTH = 5


def clear(top: str, work: WorkFolders, spared: Iterable[str] = ()) -> int:
    """Remove a folder, but for the `spared` paths. Gives the bytes freed. What others share keeps its known digest."""
    identities, folders = Identities(work), set()
    shared: list[tuple[str, str]] = []
    alone: dict[str, str] = {}
    for path, status in all_below(top):
        if stat.S_ISREG(status.st_mode):
            if status.st_nlink > 1:
                folders.add(os.path.dirname(path))
            if status.st_size >= SMALL:
                notes = identities.notes_of(Scan(path, [Entry("", "file", path, status)], False))
                if status.st_nlink > 1:
                    shared += notes.values()
                elif notes:
                    alone[path] = notes[""][0]
    for folder in {above for each in folders for above in _upper_folders(top, each)}:
        with suppress(OSError, KeyError):
            shared.append(identities.notes_of(identities.scan(folder))[None])
    freed = remove(top, spared)
    identities.renew(shared)
    for path, note in alone.items():
        if not os.path.lexists(path):
            remove(note)
    return freed


def clear_at_once(folder: str, drafts: str, work: WorkFolders) -> int:
    """Remove a folder so that nobody, even after a kill, finds a part of it. It first moves to `drafts`."""
    draft = new_draft(drafts)
    try:
        os.rename(folder, draft)
    except OSError:
        return 0
    return clear(draft, work)


def clear_drafts(folder: str, work: WorkFolders) -> None:
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(DRAFT):
                clear(f"{folder}/{name}", work)


def clear_unused_trees(work: WorkFolders, named: Callable[[], set[str]]) -> int:
    """Remove the shared trees that are not `named`, and that no cache entry and no step leads to.

    While a run is linking to one, they are left for the next time.
    """
    freed = 0
    for folder in work.owned:
        with suppress(OSError):
            if not (unused := [name for name in os.listdir(f"{folder}/{SHARED}") if not _is_cached(folder, name)]):
                continue
            with holding_trees(work, alone=True):
                in_runs = trees_of_runs(folder) | named()
                unused = [name for name in unused if name not in in_runs and not _is_cached(folder, name)]
            freed += sum(clear(f"{folder}/{SHARED}/{name}", work) for name in unused)
    return freed


@contextmanager
def being_uploaded(folder: str) -> Iterator[None]:
    """Keeps `clear_upload` from an upload that nothing can name yet."""
    with _locked(folder, fcntl.LOCK_SH):
        yield


def clear_upload(folder: str, work: WorkFolders) -> int:
    """Raises `OSError` while it is still coming in."""
    with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        return clear(folder, work)


def with_all_they_need(paths: Iterable[str], work: WorkFolders) -> set[str]:
    """These paths, their companions, and all in the work folders that a link among or inside them leads to."""
    needed: set[str] = set()
    pending = set(paths)
    while pending:
        with suppress(OSError, ValueError):
            pending |= set(possible_companions(pending))
        needed |= pending
        links = {link for path in pending for link in _links_on(path, work)}
        needed |= links
        reached = {target for link in links for target in _target(link, pending) if work.holding(target)}
        pending = reached - needed
    return needed


@contextmanager
def _locked(folder: str, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, mode)
        except OSError as error:
            # Some network file systems cannot lock a folder.
            if isinstance(error, BlockingIOError):
                raise
        yield
    finally:
        os.close(descriptor)


def _links_on(path: str, work: WorkFolders) -> Iterator[str]:
    """Those on the way to a path, and those in it."""
    with suppress(ValueError):
        above = os.path.dirname(path)
        while work.holding(above):
            if os.path.islink(above):
                yield above
            above = os.path.dirname(above)
        yield from (each for each, status in all_below(path) if stat.S_ISLNK(status.st_mode))


def _target(link: str, needed: set[str]) -> Iterator[str]:
    """Of a link on the way to a needed path, only what that path names is needed."""
    with suppress(OSError):
        hop = next_hop(link)
        yield from [hop + path.removeprefix(link) for path in needed if path.startswith(link + os.sep)] or [hop]


def _is_cached(work_folder: str, tree: str) -> bool:
    """A tree's name begins with its entry's."""
    with suppress(OSError):
        return os.readlink(f"{work_folder}/{CACHE}/{tree.partition('-')[0]}/files").endswith(f"/{tree}")
    return False


def _upper_folders(top: str, folder: str) -> Iterator[str]:
    parts = folder.removeprefix(top).split(os.sep, _DIR_DEPTH + 1)[: _DIR_DEPTH + 1]
    return (top + os.sep.join(parts[:length]) for length in range(2, len(parts) + 1))
