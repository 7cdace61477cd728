"""Removing runs.

One commit, under the run's lock, drops its records and lists its folder as a leftover. Every clearing then sweeps
all leftovers. So a run is either whole or gone, and what a killed clearing left, or what was still in use, goes later.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pipec_model.errors import PipecError
from pipec_runtime.files.folders import remove_all_but
from pipec_runtime.store import Store, leftovers, ownership, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps

Protection = Literal["kept", "running", "waiting"]


class Spared(Struct):
    run_id: str
    why: Protection


class Clearance(Struct):
    """`bytes` counts the files that were removed. `left` has the folders that are in use or could not be removed."""

    cleared: list[str] = []
    spared: list[Spared] = []
    bytes: int = 0
    left: list[str] = []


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
        for folder in store.runs_folder.glob("*"):
            if folder.name not in recorded and re.fullmatch(leftovers.RUN_ID, folder.name):
                leftovers.add_leftover(store, folder.name)
    return _clear(store, found)


def clear_old_runs(store: Store, latest: StoredRun, keep: int) -> None:
    """Apply `runs_keep` to a run's pipeline. A fault is left for the next time, since that run has its result."""
    with suppress(PipecError):
        old = [run for run in runs.ended_before_the_last(store, latest, keep) if not run.kept]
        reused = runs.being_reused(store) if old else set()
        _clear(store, [run for run in old if run.id not in reused], only_ended=True)


def _clear(store: Store, candidates: Iterable[StoredRun], *, only_ended: bool = False) -> Clearance:
    clearance = Clearance()
    for run in candidates:
        if why := _protection(run) or _drop(store, run, only_ended):
            clearance.spared.append(Spared(run.id, why))
        else:
            clearance.cleared.append(run.id)
    _sweep(store, clearance)
    if clearance.cleared:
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
            Steps(store, run.number).delete()
            runs.delete_run(store, run)
        leftovers.add_leftover(store, run.id)
    return None


def _sweep(store: Store, clearance: Clearance) -> None:
    run_ids = leftovers.leftover_runs(store)
    in_use = _in_use(store) if run_ids else {}
    for run_id in run_ids:
        folder = store.run_folder(run_id)
        with ownership.unowned(store, run_id) as free:
            # A run that is starting has its folder and lock before its record.
            is_leftover = free and not runs.is_recorded(store, run_id)
            if is_leftover:
                clearance.bytes += remove_all_but(folder, in_use.get(run_id, ()))
        if is_leftover and os.path.lexists(folder):
            clearance.left.append(str(folder))
        elif is_leftover or runs.is_recorded(store, run_id):
            leftovers.forget_leftover(store, run_id)


def _in_use(store: Store) -> dict[str, list[Path]]:
    """By run, the paths to leave: those named, and what they link to."""
    real_root = os.path.realpath(store.runs_folder)
    found: dict[str, list[Path]] = {}
    for named in leftovers.paths_in_use(store):
        with suppress(ValueError):
            target = os.path.relpath(os.path.realpath(store.runs_folder / named), real_root)
            for path in (named, target):
                found.setdefault(path.partition("/")[0], []).append(store.runs_folder / path)
    return found


def _refusal(spared: Spared) -> PipecError:
    run_id, why = spared.run_id, spared.why
    advice = f"`pipec runs keep {run_id} --undo` releases it" if why == "kept" else f"`pipec stop {run_id}` ends it"
    code = "input_invalid" if why == "kept" else "run_active"
    return PipecError(code, f"the run {run_id} is {why}, so it cannot be cleared. {advice}")
