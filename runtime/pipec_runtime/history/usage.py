"""How much disk the store takes, in bytes."""

from msgspec import Struct

from pipec_runtime.cache.eviction import cache_size
from pipec_runtime.files.folders import size_of
from pipec_runtime.records.run import RunStatus
from pipec_runtime.store import Store, leftovers, runs
from pipec_runtime.store.steps import Steps


class RunUsage(Struct):
    """`files` is the size of the run's folder, and `records` that of its values in the database."""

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


class Usage(Struct):
    """`leftovers` is what remains of the folders of cleared runs."""

    pipelines: list[PipelineUsage]
    cache: CacheUsage
    database: int
    leftovers: int


def usage_of(store: Store, name: str | None, pipeline: str | None) -> Usage:
    """Of one run, one pipeline's or all, the largest pipeline first. The other figures are the whole store's."""
    pipelines: dict[tuple[str, str | None], PipelineUsage] = {}
    for run in [runs.find_run(store, name, pipeline)] if name else runs.all_runs(store, pipeline):
        records = Steps(store, run.number).size() + runs.size_of_values(store, run)
        used = RunUsage(run.id, run.status, bool(run.kept), size_of(store.run_folder(run.id)), records)
        total = pipelines.setdefault((run.pipeline, run.file), PipelineUsage(run.pipeline, run.file))
        total.runs.append(used)
        total.files += used.files
        total.records += used.records
    return Usage(
        sorted(pipelines.values(), key=lambda each: -each.files - each.records),
        CacheUsage(*cache_size(store)),
        sum(map(size_of, store.home.glob(f"{store.path.name}*"))),
        sum(size_of(store.run_folder(run_id)) for run_id in leftovers.leftover_runs(store)),
    )
