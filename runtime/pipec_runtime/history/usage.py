"""How much disk the store takes, in bytes. A file with several links counts once, for the first that has it."""

import os
import stat
from collections.abc import Iterable

from msgspec import Struct

from pipec_runtime.cache.eviction import cache_entries
from pipec_runtime.files.folders import all_below
from pipec_runtime.files.identity import SMALL
from pipec_runtime.files.work import SHARED, UPLOADS, WorkFolders
from pipec_runtime.records.run import RunStatus
from pipec_runtime.store import Store, leftovers, runs
from pipec_runtime.store.needed import needed_uploads
from pipec_runtime.store.steps import Steps

_BLOCK = 512


class RunUsage(Struct):
    """`files` is what the run's folder holds, and `records` the size of its values in the database."""

    run_id: str
    status: RunStatus
    kept: bool
    files: int
    records: int


class PipelineUsage(Struct):
    pipeline: str
    file: str | None
    files: int = 0
    records: int = 0
    runs: list[RunUsage] = []


class CacheUsage(Struct):
    entries: int
    bytes: int


class UploadUsage(Struct):
    """`unneeded` is the bytes of those that nothing names."""

    count: int = 0
    bytes: int = 0
    unneeded: int = 0


class Usage(Struct):
    """`leftovers` is what remains of the folders of cleared runs. `total` is all the disk taken, as `du` counts it."""

    pipelines: list[PipelineUsage]
    cache: CacheUsage
    database: int
    leftovers: int
    uploads: UploadUsage
    total: int


def usage_of(store: Store, name: str | None, pipeline: str | None) -> Usage:
    """Of one run, one pipeline's or all, the largest pipeline first. The other figures are the whole store's."""
    work, sizes = store.work_folders(), _Sizes()
    with store.explaining_faults():
        entries = cache_entries(work)
    cache = CacheUsage(len(entries), sum(map(sizes.of, entries)))
    pipelines: dict[tuple[str, str | None], PipelineUsage] = {}
    for run in [runs.find_run(store, name, pipeline)] if name else runs.all_runs(store, pipeline):
        records = Steps(store, run.number).size() + runs.size_of_values(store, run)
        folder = str(store.run_folder(run.id))
        files = sizes.of(folder) if work.holding(folder) in work.owned else 0
        used = RunUsage(run.id, run.status, bool(run.kept), files, records)
        total = pipelines.setdefault((run.pipeline, run.file), PipelineUsage(run.pipeline, run.file))
        total.runs.append(used)
        total.files += used.files
        total.records += used.records
    return Usage(
        sorted(pipelines.values(), key=lambda each: -each.files - each.records),
        cache,
        sum(sizes.of(str(path)) for path in store.home.glob(f"{store.path.name}*")),
        sum(sizes.of(str(store.run_folder(run_id))) for run_id in leftovers.leftover_runs(store)),
        _uploads(store, work, sizes),
        _blocks(work.owned) * _BLOCK,
    )


def upload_folders(work: WorkFolders) -> list[str]:
    folders = (f"{folder}/{UPLOADS}" for folder in work.owned)
    return [f"{folder}/{name}" for folder in folders if os.path.isdir(folder) for name in os.listdir(folder)]


class _Sizes:
    def __init__(self) -> None:
        self._counted: set[tuple[int, int] | str] = set()

    def of(self, top: str) -> int:
        """With the shared trees that it leads to. The holes in a sparse file do not count."""
        total = 0
        for path, status in all_below(top):
            if stat.S_ISLNK(status.st_mode) and os.path.dirname(path) == top:
                tree = os.path.realpath(path)
                if tree.startswith(f"{os.path.dirname(os.path.dirname(top))}/{SHARED}/") and self._is_new(tree):
                    total += self.of(tree)
            elif stat.S_ISREG(status.st_mode) and self._is_new((status.st_dev, status.st_ino)):
                total += min(status.st_size, max(status.st_blocks * _BLOCK, SMALL))
        return total

    def _is_new(self, key: tuple[int, int] | str) -> bool:
        is_new = key not in self._counted
        self._counted.add(key)
        return is_new


def _uploads(store: Store, work: WorkFolders, sizes: _Sizes) -> UploadUsage:
    found = {folder: sizes.of(folder) for folder in upload_folders(work)}
    needed = needed_uploads(store) if found else set()
    unneeded = sum(size for folder, size in found.items() if os.path.basename(folder) not in needed)
    return UploadUsage(len(found), sum(found.values()), unneeded)


def _blocks(folders: Iterable[str]) -> int:
    everything = (status for folder in folders for _, status in all_below(folder))
    return sum({(status.st_dev, status.st_ino): status.st_blocks for status in everything}.values())
