"""The room that the cache takes. Runs get copies of cached files, so trimming it never harms one."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from pipec_runtime.files.folders import size_of
from pipec_runtime.store import Store


def cache_folder(home: Path) -> Path:
    """It has a folder for each result, whose modification time is its last use."""
    return home / "cache"


def digests_folder(home: Path) -> Path:
    return home / "digests"


def cache_size(store: Store) -> tuple[int, int]:
    """The number of cached results, and their bytes."""
    with store.explaining_faults():
        entries = _unused(cache_folder(store.home), None)
        return len(entries), sum(map(size_of, entries))


def trim_cache(store: Store, unused_for: float | None) -> tuple[int, int]:
    """Remove the results not used for that many seconds, or with None all. Gives their number and bytes."""
    with store.explaining_faults():
        entries = _unused(cache_folder(store.home), unused_for)
        freed = sum(map(size_of, entries))
        for entry in entries:
            shutil.rmtree(entry, ignore_errors=True)
        for remembered in _unused(digests_folder(store.home), unused_for):
            remembered.unlink(missing_ok=True)
        return len(entries), freed


def _unused(folder: Path, seconds: float | None) -> list[Path]:
    found = []
    for path in folder.glob("*"):
        with suppress(FileNotFoundError):
            if seconds is None or path.lstat().st_mtime <= time.time() - seconds:
                found.append(path)
    return found
