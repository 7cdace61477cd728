"""Every way in which a stored run goes on: resume, retry, stop, a reply and a handover, with their refusals."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from msgspec import Struct, field
from msgspec.structs import replace

from pipec_grammar.diagnostic import listed
from pipec_model.errors import PipecError
from pipec_model.graph.fingerprint import fingerprint, meaning
from pipec_model.graph.nodes import Graph, Node, StageNode, TaskNode
from pipec_runtime.driver.attempt import Attempt, Host
from pipec_runtime.driver.journal import Journal
from pipec_runtime.history import queries
from pipec_runtime.jobs.secrets import require_secrets
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.hints import advice_for, command
from pipec_runtime.records.run import Error, Run
from pipec_runtime.records.user import current_user
from pipec_runtime.runs import redo
from pipec_runtime.runs.attempt import carry_out
from pipec_runtime.scheduler.messages import Ending, Stop
from pipec_runtime.store import Store, mail, ownership, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps

STOP_PATIENCE = 10.0
_LOOK_EVERY = 0.02
_UNFINISHED = ("running", "interrupted", "waiting")


class Request(Struct, kw_only=True):
    """How to carry a run on. `options` replaces some of those that it has; `confirmed` repeats unknown outcomes.

    `rebuild` gives the graph that a file's pipeline lowers to now, or None if the file is gone. It raises `PipecError`
    if the file no longer gives one. `refresh` brings the run's own options up to date, before any is replaced.
    """

    options: Mapping[str, Any] = {}
    confirmed: bool = False
    rebuild: Callable[[str, str], Graph | None] | None = None
    refresh: Callable[[Options], Options] | None = None
    host: Host = field(default_factory=Host)


def resume(store: Store, name: str, request: Request) -> Run:
    with _owning(store, runs.find_run(store, name)) as (run, lock):
        if run.status in ("completed", "failed"):
            raise _not_allowed(run, "resumed")
        return _attempt(store, run, request, lock, "resume")


def retry(store: Store, name: str, request: Request, first: str | None = None) -> Run:
    """Repeat the unhandled failures and, with `first`, that step and all downstream of it.

    `first` may also name a node inside loops, for its step in every pass.
    """
    with _owning(store, runs.find_run(store, name)) as (run, lock):
        if run.status in _UNFINISHED or (first is None and run.status != "failed"):
            raise _not_allowed(run, "retried")
        run.seconds_worked = 0.0
        return _attempt(store, run, request, lock, "retry", first=first)


def carry_on(store: Store, run_id: str, host: Host) -> Run:
    """See to it that a run takes the reply that was just left for it: on `host`, unless it has a live owner."""
    while (run := runs.find_run(store, run_id)).status in ("waiting", "interrupted"):
        try:
            if outcome := _take_up(store, run, host):
                return outcome
        except PipecError as refusal:
            message = f"the reply is recorded, but the run cannot go on: {refusal.message}"
            if refusal.code == "input_invalid":
                message += f". Mend that, then run `{command('resume', run_id)}`"
            raise PipecError(refusal.code, message) from None
        time.sleep(_LOOK_EVERY)
    return queries.outcome_of(store, run_id)


def stop(store: Store, name: str, host: Host, step: str | None = None, by: str | None = None) -> Run:
    """Stop a run, or one step, loop or call of it. A run with no process gets one, for its `always` tasks."""
    run, wanted = runs.find_run(store, name), Stop(by or current_user(), step)
    if run.status not in _UNFINISHED:
        raise _not_allowed(run, "stopped")
    if step is not None:
        _require_step(store, run, step, ("running", "waiting"), "be stopped")
    give_up, asked = time.monotonic() + STOP_PATIENCE, False
    while run.status in _UNFINISHED and time.monotonic() < give_up:
        if run.status != "running":
            if outcome := _take_up(store, run, host, wanted):
                return outcome
        elif not asked:
            mail.request_stop(store, run.number, wanted)
            asked = True
        elif step is not None and _status_of(store, run, step) not in ("running", "waiting"):
            break
        time.sleep(_LOOK_EVERY)
        run = runs.find_run(store, run.id)
    return queries.outcome_of(store, run.id)


def take_over(store: Store, run_id: str, descriptor: int, steps: int | None, stops: list[Stop]) -> None:
    """Carry out an attempt that another process has recorded. `descriptor` holds the run's lock."""
    run = runs.find_run(store, run_id)
    values, graph = runs.values_of(store, run), runs.stored_graph(store, run)
    past = {row.id: row for row in Steps(store, run.number).rows()}
    attempt = Attempt(Plan(graph), values.origin, replace(values.options, steps=steps), past, stops)
    with ownership.inherit(descriptor) as lock:
        try:
            carry_out(store, attempt, Host(), lambda: (run, lock))
        except PipecError as refusal:
            # Nobody sees this process's output, so the run itself has to say why it did not start.
            if refusal.code != "store_unavailable":
                ending = Ending("failed", error=Error("step_failed", refusal.message, "", 0))
                Journal(store, run, graph, Path(values.origin.folder)).end(ending, time.time(), run.seconds_worked)


def _take_up(store: Store, run: StoredRun, host: Host, stop: Stop | None = None) -> Run | None:
    """Resume a run that had no process. None if it has got one, or has ended, meanwhile."""
    if (lock := ownership.claim(store, run.id)) is None:
        return None
    with lock:
        if (run := runs.owned_run(store, run)).status not in _UNFINISHED:
            return None
        stops = [stop] if stop else []
        # A stopped run is unfinished while an `always` task waits. A second stop would end that task too, and an
        # interrupted run still owes its clean-up, so there the earlier one does not count.
        if run.stopped_by and (run.status == "waiting" or stop is None or stop.step):
            stops.insert(0, Stop(run.stopped_by))
        return _attempt(store, run, Request(host=host), lock, "resume", stops=stops)


@contextmanager
def _owning(store: Store, run: StoredRun) -> Iterator[tuple[StoredRun, IO[bytes]]]:
    """Take the run's lock, and read the run again under it."""
    lock = None if run.status == "running" else ownership.claim(store, run.id)
    if lock is None:
        raise PipecError(
            "run_active", f"the run {run.id} is running in another process. {advice_for(run.id, 'running')}"
        )
    with lock:
        yield runs.owned_run(store, run), lock


def _attempt(
    store: Store,
    run: StoredRun,
    request: Request,
    lock: IO[bytes],
    verb: str,
    first: str | None = None,
    stops: Sequence[Stop] = (),
) -> Run:
    values, steps = runs.values_of(store, run), Steps(store, run.number)
    graph = _unchanged_graph(store, run, request)
    plan, past = Plan(graph), {row.id: row for row in steps.rows()}
    redone = redo.steps_of_node(past, first) if first else []
    if first is not None and not redone:
        _require_step(store, run, first, ("completed", "failed", "cancelled", "skipped"), "be redone")
        redone = [first]
    named = set(redone)
    reset = redo.reopen(graph, past, redone) if verb == "retry" else []
    unskipped, unentered = redo.unskip(past, retrying=verb == "retry")
    if run.status not in _UNFINISHED:
        reset += redo.lift_stops(past)
    stops = [*redo.stops_under_way(past), *stops]
    stopped_by = next((stop.by for stop in stops if stop.step is None), None)
    unknown = [step for step in redo.unknown_outcomes(graph, past, stops) if step not in named]
    if plan.secrets and stopped_by is None:
        require_secrets(redo.nodes_that_may_run(plan, past))
    if unknown and not request.confirmed:
        raise _unknown_outcome(run, unknown, verb, first)
    if not os.path.isdir(values.origin.cwd):
        raise PipecError(
            "resume_not_allowed",
            f"the run {run.id} works in {values.origin.cwd}, which is gone. Put that folder back, or start afresh with"
            f" `{_fresh_start(run)}`",
        )
    options = replace(request.refresh(values.options) if request.refresh else values.options, **request.options)

    def record() -> tuple[StoredRun, IO[bytes]]:
        run.status, run.ended_at, run.stopped_by = "running", None, stopped_by
        run.attempts += 1
        with store.transaction():
            steps.save(reset + unskipped)
            steps.forget(unentered)
            mail.take_stops(store, run.number)
            runs.reopen_run(store, run, graph, replace(options, steps=None))
        return run, lock

    return carry_out(store, Attempt(plan, values.origin, options, past, stops), request.host, record)


def _unchanged_graph(store: Store, run: StoredRun, request: Request) -> Graph:
    """The source's graph, for its positions, provided that it means what the stored one does."""
    stored = runs.stored_graph(store, run)
    if run.file is None or request.rebuild is None:
        return stored
    try:
        current = request.rebuild(run.file, run.pipeline)
    except PipecError:
        current, change = stored, f"no longer builds `{run.pipeline}`. Mend it (`{command('check', run.file)}`), or"
    else:
        if current is None or current == stored or fingerprint(_work_of(current)) == fingerprint(_work_of(stored)):
            return current or stored
        change = f"now means something else than in the run {run.id}. Undo the change, or"
    raise PipecError(
        "process_changed",
        f"{run.file} {change} start a new run that keeps the results which still hold: `{_fresh_start(run)}`",
    )


def _work_of(graph: Graph) -> Graph:
    """Less what a person adjusts to get a failing step through, which changes no result."""

    def plain(node: Node) -> Node:
        if isinstance(node, StageNode):
            node = replace(node, slots=1)
        if isinstance(node, TaskNode):
            node = replace(node, needs={}, retry=None, timeout=None, timeout_expression=None)
        return node

    pipelines = {name: replace(flow, nodes=list(map(plain, flow.nodes))) for name, flow in graph.pipelines.items()}
    work = replace(graph, nodes=list(map(plain, graph.nodes)), pipelines=pipelines, constants={})
    # A constant that the rest does not so much as mention was there only for those.
    words = set(re.findall(r"\w+", " ".join(_texts_in(meaning(work)))))
    return replace(
        work, constants={key: each for key, each in graph.constants.items() if key.rpartition(":")[2] in words}
    )


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _texts_in(part)


def _fresh_start(run: StoredRun) -> str:
    return command("run", run.file or "FILE", "-p", run.pipeline, "--reuse", run.id)


def _status_of(store: Store, run: StoredRun, step: str) -> str | None:
    return next((row.status for row in Steps(store, run.number).rows(within=step) if row.id == step), None)


def _require_step(store: Store, run: StoredRun, step: str, statuses: tuple[str, ...], to: str) -> None:
    status = _status_of(store, run, step)
    if status not in statuses:
        inside = queries.show_run(store, run.id, step).steps[0]
        problem = f"is {inside.status}, so it cannot {to}" if inside.id == step else f"is a pass; name `{inside.id}`"
        raise PipecError("input_invalid", f"`{step}` {problem}. `pipec runs show {run.id}` lists the steps")


def _not_allowed(run: StoredRun, done: str) -> PipecError:
    advice = advice_for(run.id, run.status)
    return PipecError("resume_not_allowed", f"the run {run.id} is {run.status}, so it cannot be {done}. {advice}")


def _unknown_outcome(run: StoredRun, steps: list[str], verb: str, first: str | None) -> PipecError:
    was, it = ("was", "it") if len(steps) == 1 else ("were", "them")
    again = command(verb, run.id, *(("--from", first) if first else ()))
    return PipecError(
        "outcome_unknown",
        f"{listed(steps)} {was} cut off midway, and may have had an effect already. If it is safe to repeat {it},"
        f" run `{again} --confirm-non-idempotent`",
    )
