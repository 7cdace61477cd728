"""Reading past and live runs."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pipec_grammar.diagnostic import nearest_name
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_runtime.environments.versions import versions_of
from pipec_runtime.files.folders import files_below
from pipec_runtime.jobs.job import step_folder, step_log
from pipec_runtime.records.row import Row, Try
from pipec_runtime.records.run import (
    Awaited,
    Run,
    RunDetails,
    RunSummary,
    Step,
    StepDetails,
    StepStatus,
    TryDetails,
    local_time,
)
from pipec_runtime.records.step_ids import enclosing, members_of, owners_of, without_passes
from pipec_runtime.store import Store, mail, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps

UNFINISHED = ("pending", "running", "waiting")


def list_runs(store: Store, pipeline: str | None = None) -> list[RunSummary]:
    return [RunSummary(**summary_of(run)) for run in runs.all_runs(store, pipeline)]


def outcome_of(store: Store, name: str) -> Run:
    run = runs.find_run(store, name)
    values = runs.values_of(store, run)
    steps = Steps(store, run.number).summaries()
    steps += [Step(step, node, "pending") for step, node in _still_to_come(store, run, steps)]
    for step in steps if run.status == "interrupted" else ():
        step.status = shown_status(run, step.status)
    return Run(run.id, run.pipeline, run.status, values.outputs, values.error, steps)


def show_run(store: Store, name: str, step: str | None = None) -> RunDetails:
    """`step` keeps one step or pass, and those inside it."""
    run = runs.find_run(store, name)
    return run_details(store, run, rows_of(store, run, step))


def rows_of(store: Store, run: StoredRun, within: str | None = None) -> Iterator[Row]:
    """The recorded rows, then one for each step still to come. A live loop's `passes` is right once all are read."""
    rows = Steps(store, run.number).rows(within=within)
    found = False
    for row in rows if run.ended_at is not None else _brought_up_to_date(store, run, rows, within):
        found, row.status = True, shown_status(run, row.status)
        yield row
    if within is not None and not found:
        yield unrecorded(store, run, within)


def shown_status(run: StoredRun, status: StepStatus) -> StepStatus:
    return "interrupted" if status == "running" and run.status == "interrupted" else status


def run_details(store: Store, run: StoredRun, rows: Iterable[Row]) -> RunDetails:
    values, steps = runs.values_of(store, run), step_details(store, run, rows)
    return RunDetails(
        **summary_of(run),
        inputs=values.origin.inputs,
        state=_current_state(store, run, values.origin.state),
        outputs=values.outputs,
        error=values.error,
        steps=steps,
        environments=versions_of(str(store.run_folder(run.id))),
    )


def step_details(store: Store, run: StoredRun, rows: Iterable[Row]) -> list[StepDetails]:
    folder = str(store.run_folder(run.id))
    # Since the beginning of time: a wait past its deadline lasts until the run is picked up.
    waits = {wait.step: wait for wait in mail.open_waits(store, 0, run.number)}
    steps, found = Steps(store, run.number), []
    for row in list(rows):
        row.status = shown_status(run, row.status)
        found.append(details := _details(row, folder, waits.get(row.id)))
        if row.last_try is not None:
            details.tries = [_try_details(each, folder) for each in (*steps.earlier_tries(row), row.last_try)]
    return found


def graph_of(store: Store, name: str) -> tuple[Graph, Path]:
    """The run's graph, and the folder that its paths are relative to."""
    run = runs.find_run(store, name)
    return runs.stored_graph(store, run), Path(runs.values_of(store, run).origin.folder)


def files_of(store: Store, name: str, step: str | None = None) -> list[tuple[str, Path]]:
    """The files in the folder of each step's last try."""
    return [
        (each.id, path)
        for each in show_run(store, name, step).steps
        if each.folder is not None
        for path, _ in files_below(Path(each.folder))
    ]


def _current_state(store: Store, run: StoredRun, start: dict[str, Any]) -> dict[str, Any]:
    """Each variable's latest write. Of a step that has no result, only those of its earlier tries count."""
    state, stamps = dict(start), dict[str, int]()
    for row in Steps(store, run.number).setting_state() if start else ():
        if row.status in ("completed", "failed"):
            stamp, sets = row.ended, row.sets
        else:
            stamp, sets = row.began, row.earlier_sets if row.retry_at is None else row.sets
        for name, value in (sets or {}).items():
            if stamp >= stamps.get(name, 0):
                state[name], stamps[name] = value, stamp
    return state


def _brought_up_to_date(store: Store, run: StoredRun, rows: Iterable[Row], within: str | None) -> Iterator[Row]:
    """A loop's row is not written again for each pass, so the passes of a live one are counted from their rows."""
    graph = runs.stored_graph(store, run)
    seen = []
    live_loops: dict[str, tuple[Row, int]] = {}
    settled: Counter[str] = Counter()
    for row in rows:
        seen.append(Step(row.id, row.node, row.status))
        if row.status in UNFINISHED and row.passes is not None:
            row.passes = 0
            live_loops[row.id] = row, len(members_of(graph, row.id))
        elif row.status == "completed" or row.handled or row.reason not in (None, "run_stopped"):
            its_pass = enclosing(row.id)
            if its_pass.endswith("]") and (live := live_loops.get(enclosing(its_pass))):
                loop, body_size = live
                settled[its_pass] += 1
                if settled[its_pass] == body_size:
                    del settled[its_pass]
                    loop.passes = (loop.passes or 0) + 1
        yield row
    if within is None:
        yield from (Row(step, node, 0, "pending") for step, node in _still_to_come(store, run, seen))


def unrecorded(store: Store, run: StoredRun, step: str) -> Row:
    recorded = Steps(store, run.number).summaries()
    known = {each.id: each.node for each in recorded} | dict(_still_to_come(store, run, recorded))
    if step in known:
        return Row(step, known[step], 0, "pending")
    of_that_node = (name for name, node in known.items() if node == step)
    nearest = next(of_that_node, None) or nearest_name(step, list(known)[:2000])
    advice = f"did you mean `{nearest}`?" if nearest else f"`pipec runs show {run.id}` lists its steps"
    raise PipecError("input_invalid", f"the run {run.id} has no step `{step}`; {advice}")


def _still_to_come(store: Store, run: StoredRun, steps: list[Step]) -> Iterator[tuple[str, str]]:
    """The id and node of each step that an open scope of an unfinished run has yet to reach."""
    if run.ended_at is not None:
        return
    graph = runs.stored_graph(store, run)
    recorded = {step.id for step in steps}
    unfinished = {step.id for step in steps if step.status in UNFINISHED}
    members: dict[str, list[str]] = {}
    for prefix in dict.fromkeys(["", *(step.id[: step.id.rfind("/") + 1] for step in steps)]):
        owner = next(owners_of(prefix), "")
        if not owner or owner in unfinished:
            shape = without_passes(owner)
            if shape not in members:
                members[shape] = members_of(graph, owner)
            yield from ((prefix + node, node) for node in members[shape] if prefix + node not in recorded)


def summary_of(run: StoredRun) -> dict[str, Any]:
    return {
        "run_id": run.id,
        "pipeline": run.pipeline,
        "status": run.status,
        "file": run.file,
        "started_at": local_time(run.started_at),
        "ended_at": run.ended_at and local_time(run.ended_at),
        "seconds": run.ended_at and round(run.ended_at - run.started_at, 6),
        "started_by": run.started_by,
        "stopped_by": run.stopped_by,
        "attempts": run.attempts,
        "kept": bool(run.kept),
    }


def _note(row: Row) -> str | None:
    if row.status == "waiting" and row.retry_at is not None:
        return f"try {row.attempts + 1} is due at {local_time(row.retry_at)}"
    return row.note


def _awaited(row: Row, wait: mail.Wait | None) -> Awaited | None:
    deadline = None if row.deadline is None else local_time(row.deadline)
    if row.status != "waiting":
        return None
    if wait is not None:
        return Awaited(wait.kind, wait.text, wait.key, deadline)
    return Awaited("time" if row.retry_at is None else "retry", None, None, deadline) if deadline else None


def _if_made(path: str) -> str | None:
    return path if os.path.exists(path) else None


def _try_details(each: Try, run_folder: str) -> TryDetails:
    started_at, ended_at = (None if at is None else local_time(at) for at in (each.started_at, each.ended_at))
    log = _if_made(step_log(run_folder, each.number))
    return TryDetails(each.attempt, each.number, started_at, ended_at, each.error, log)


def _details(row: Row, run_folder: str, wait: mail.Wait | None) -> StepDetails:
    last = row.last_try
    return StepDetails(
        row.id,
        row.node,
        row.status,
        row.reason,
        row.port,
        row.attempts,
        row.reused,
        started_at=None if row.started_at is None else local_time(row.started_at),
        ended_at=None if row.ended_at is None else local_time(row.ended_at),
        seconds=row.seconds,
        arguments=row.arguments,
        read=row.read,
        result=row.result,
        error=row.error,
        handled=row.handled,
        traceback=row.traceback,
        passes=row.passes,
        note=_note(row),
        waits_for=_awaited(row, wait),
        replied_by=row.replied_by,
        stopped_by=row.stopped_by,
        needs=last.needs if last else None,
        peak_memory=last.usage.peak_memory if last and last.usage else None,
        cpu_seconds=last.usage.cpu_seconds if last and last.usage else None,
        job=last.job if last else None,
        log=_if_made(step_log(run_folder, row.last_try.number)) if row.last_try else None,
        folder=_if_made(step_folder(run_folder, row.folder_number)) if row.last_try else None,
    )
