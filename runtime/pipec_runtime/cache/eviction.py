"""Trimming the cache. A run has its own links to the files that it took, so this never harms one."""

import os
import time
from contextlib import suppress

from pipec_runtime.files.clearing import clear, clear_at_once, clear_unused_trees
from pipec_runtime.files.work import CACHE, DIGESTS, DRAFT, WorkFolders
from pipec_runtime.store import Store
from pipec_runtime.store.needed import needed_trees


def cache_entries(work: WorkFolders, unused_for: float | None = None) -> list[str]:
    """Each is a folder, whose modification time is its last use."""
    return [entry for folder in work.owned for entry in _older(f"{folder}/{CACHE}", unused_for)]


def trim_cache(store: Store, unused_for: float | None) -> tuple[int, int]:
    """Remove the results not used for that many seconds, or with None all. Gives their number and the bytes freed."""
    work, count, freed = store.work_folders(), 0, 0
    with store.explaining_faults():
        for entry in cache_entries(work, unused_for):
            if os.path.basename(entry).startswith(DRAFT):
                freed += clear(entry, work)
            else:
                count += 1
                freed += clear_at_once(entry, os.path.dirname(entry), work)
        freed += clear_unused_trees(work, lambda: needed_trees(store))
        for note in (note for folder in work.owned for note in _older(f"{folder}/{DIGESTS}", unused_for)):
            with suppress(FileNotFoundError):
                os.remove(note)
    return count, freed


def _older(folder: str, seconds: float | None) -> list[str]:
    found = []
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        with suppress(FileNotFoundError):
            if seconds is None or os.lstat(f"{folder}/{name}").st_mtime <= time.time() - seconds:
                found.append(f"{folder}/{name}")
    return found
