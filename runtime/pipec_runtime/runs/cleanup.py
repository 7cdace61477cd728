"""Removing runs, and uploads.

One commit, under the run's lock, drops its records and lists its folder as a leftover. Every clearing then sweeps
all leftovers. So a run is either whole or gone, and what a killed clearing left, or what was still in use, goes later.
"""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pipec_model.errors import PipecError
from pipec_runtime.files.clearing import clear, clear_unused_trees, clear_upload, with_all_they_need
from pipec_runtime.files.sharing import forget_use
from pipec_runtime.files.work import RUNS, WorkFolders
from pipec_runtime.history.usage import upload_folders
from pipec_runtime.store import Store, leftovers, ownership, runs
from pipec_runtime.store.needed import needed_in_runs, needed_trees, needed_uploads
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps

# An interrupted run is spared only while it has batch jobs, which would go on with nothing to cancel them.
Protection = Literal["kept", "running", "waiting", "interrupted"]


class Spared(Struct):
    run_id: str
    why: Protection


class Clearance(Struct):
    """`bytes` counts what was freed. `left` has the folders that are in use or could not be removed."""

    cleared: list[str] = []
    spared: list[Spared] = []
    bytes: int = 0
    left: list[str] = []


class RemovedUploads(Struct):
    count: int = 0
    bytes: int = 0


def clear_run(store: Store, name: str) -> Clearance:
    clearance = _clear(store, [runs.find_run(store, name)])
    if clearance.spared:
        raise _refusal(clearance.spared[0])
    return clearance


def clear_runs(store: Store, pipeline: str | None) -> Clearance:
    """Those of one pipeline, or all of them along with any run's folder that the database does not know."""
    found = runs.all_runs(store, pipeline)
    if pipeline is None:
        recorded = {run.id for run in found}
        for folder in (folder for work in store.work_folders().owned for folder in Path(work, RUNS).glob("*")):
            if folder.name not in recorded and re.fullmatch(leftovers.RUN_ID, folder.name):
                leftovers.add_leftover(store, folder.name)
    return _clear(store, found)


def clear_old_runs(store: Store, latest: StoredRun, keep: int) -> None:
    """Apply `runs_keep` to a run's pipeline. A fault is left for the next time, since that run has its result."""
    with suppress(PipecError):
        old = [run for run in runs.ended_before_the_last(store, latest, keep) if not run.kept]
        reused = runs.being_reused(store) if old else set()
        _clear(store, [run for run in old if run.id not in reused], only_ended=True)


def clear_uploads(store: Store, older_than: float = 0.0) -> RemovedUploads:
    """Those that nothing needs, and that are at least so many seconds old. One that is still coming in stays."""
    work, removed, before = store.work_folders(), RemovedUploads(), time.time() - older_than
    with store.explaining_faults():
        folders = upload_folders(work)
    needed = needed_uploads(store) if folders else set()
    for folder in folders:
        with suppress(OSError):
            if os.path.basename(folder) not in needed and (not older_than or os.lstat(folder).st_mtime < before):
                removed.bytes += clear_upload(folder, work)
                removed.count += 1
    return removed


def _clear(store: Store, candidates: Iterable[StoredRun], *, only_ended: bool = False) -> Clearance:
    clearance = Clearance()
    for run in candidates:
        if why := _protection(run) or _drop(store, run, only_ended):
            clearance.spared.append(Spared(run.id, why))
        else:
            clearance.cleared.append(run.id)
    _sweep(store, clearance)
    if clearance.cleared:
        runs.delete_unused_graphs(store)
        store.give_space_back()
    return clearance


def _protection(run: StoredRun) -> Protection | None:
    if run.status == "running" or run.status == "waiting":
        return run.status
    return "kept" if run.kept else None


def _drop(store: Store, run: StoredRun, only_ended: bool) -> Protection | None:
    """Drop the run's records, unless it has been carried on or kept since it was read."""
    lock = ownership.claim(store, run.id, patience=0 if only_ended else ownership.PATIENCE)
    if lock is None:
        return "running"
    with lock, store.transaction():
        if runs.is_recorded(store, run.id):
            run = runs.owned_run(store, run)
            if why := _protection(run) or ("running" if only_ended and run.ended_at is None else None):
                return why
            steps = Steps(store, run.number)
            if run.ended_at is None and steps.has_live_jobs():
                return "interrupted"
            steps.delete()
            runs.delete_run(store, run)
        leftovers.add_leftover(store, run.id)
    return None


def _sweep(store: Store, clearance: Clearance) -> None:
    run_ids, work = leftovers.leftover_runs(store), store.work_folders()
    needed = _needed_by_run(store, work) if run_ids else {}
    for run_id in run_ids:
        # The folder with the run's lock goes last. A copy of a store leaves its original's folders alone.
        folders = [f"{folder}/{RUNS}/{run_id}" for folder in reversed(work.owned)]
        with ownership.unowned(store, run_id) as free:
            # A run that is starting has its folder and lock before its record.
            is_leftover = free and not runs.is_recorded(store, run_id)
            if is_leftover:
                forget_use(run_id, work)
                clearance.bytes += sum(clear(folder, work, needed.get(run_id, ())) for folder in folders)
        if is_leftover and (left := list(filter(os.path.lexists, folders))):
            clearance.left += left
        elif is_leftover or runs.is_recorded(store, run_id):
            leftovers.forget_leftover(store, run_id)
    clearance.bytes += clear_unused_trees(work, lambda: needed_trees(store))


def _needed_by_run(store: Store, work: WorkFolders) -> dict[str, list[str]]:
    named = [f"{folder}/{RUNS}/{path}" for path in needed_in_runs(store) for folder in work.owned]
    found: dict[str, list[str]] = {}
    for path in with_all_they_need(filter(os.path.lexists, named), work):
        run_id = path.removeprefix(f"{work.holding(path)}/{RUNS}/").partition(os.sep)[0]
        found.setdefault(run_id, []).append(path)
    return found


def _refusal(spared: Spared) -> PipecError:
    run_id, why = spared.run_id, spared.why
    advice = f"`pipec runs keep {run_id} --undo` releases it" if why == "kept" else f"`pipec stop {run_id}` ends it"
    code = "input_invalid" if why == "kept" else "run_active"
    state = "has batch jobs that may still be working" if why == "interrupted" else f"is {why}"
    return PipecError(code, f"the run {run_id} {state}, so it cannot be cleared. {advice}")
