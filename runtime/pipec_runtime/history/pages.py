"""Parts of the store, a page at a time. SQLite sifts a run by its ids and statuses, and only a page is decoded."""

from collections import Counter, defaultdict
from typing import Any

from msgspec import Struct

from pipec_runtime.history import passes, queries
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import StepDetails, StepStatus
from pipec_runtime.records.step_ids import enclosing, members_of, without_passes
from pipec_runtime.store import Store, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps


class StepPage(Struct):
    steps: list[StepDetails]
    total: int


def steps_page(store: Store, run: StoredRun, scope: str, offset: int, limit: int) -> StepPage:
    """The steps directly in the run, a pass or a call: as they became ready, then those still to come."""
    prefix = scope and f"{scope}/"
    rows = list(Steps(store, run.number).matching(*_directly_in(prefix)))
    owner = enclosing(scope) if scope.endswith("]") else scope
    is_open = not owner or _row(store, run, owner).status in queries.UNFINISHED
    if is_open and run.ended_at is None and (rows or not scope):
        graph, recorded = runs.stored_graph(store, run), {row.node for row in rows}
        members = members_of(graph, owner)
        rows += [Row(prefix + node, node, 0, "pending") for node in members if node not in recorded]
    return StepPage(_details(store, run, rows[offset : offset + limit]), len(rows))


def one_step(store: Store, run: StoredRun, step: str) -> StepDetails:
    return _details(store, run, [_row(store, run, step)])[0]


def running_steps(store: Store, run: StoredRun) -> list[StepDetails]:
    return _details(store, run, list(Steps(store, run.number).rows("running")))


def passes_page(store: Store, run: StoredRun, loop: str, query: passes.PassQuery) -> passes.PassPage:
    return passes.passes_page(store, run, _row(store, run, loop), query)


def status_counts(store: Store, run: StoredRun) -> dict[str, Counter[StepStatus]]:
    """By a step's id without its passes."""
    outermost_pass_cut = "substr(id, 1, instr(id, '[') - 1) || substr(id, instr(id, ']') + 1)"
    counts: defaultdict[str, Counter[StepStatus]] = defaultdict(Counter)
    groups = Steps(store, run.number).columns(f"{outermost_pass_cut}, status, count(*)", "GROUP BY 1, 2")
    for step, status, count in groups:
        counts[without_passes(step)][queries.shown_status(run, status)] += count
    return counts


def runs_mark(store: Store) -> object:
    """A value that changes when a run or a question does."""
    ended = store.query(
        "SELECT count(*), total(number), total(attempts), total(kept * number), max(ended_at) FROM runs"
    )
    waits = store.query("SELECT count(*), total(number) FROM waits WHERE reply IS NULL")
    return ended, waits, [(run.id, run.status) for run in runs.unfinished_runs(store)]


def run_mark(store: Store, run_id: str) -> object:
    """A value that changes when a run's steps may have: while it runs, with any commit to the store."""
    run = runs.find_run(store, run_id) if runs.is_recorded(store, run_id) else None
    return run, run and run.status == "running" and store.query("PRAGMA data_version")


def triggers_mark(store: Store) -> object:
    """A value that changes when a trigger's switch, queue or history does."""
    sources = ("file FROM switched_off", "number FROM triggers WHERE NOT is_on", "count(*), max(number) FROM events")
    return [store.query(f"SELECT {each}") for each in (*sources, "count(*), max(at) FROM firings")]


def state_mark(store: Store) -> object:
    """A value that changes when a persistent variable does, since a row that is replaced gets a new number."""
    return store.query("SELECT rowid, length(value) FROM variables")


def _row(store: Store, run: StoredRun, step: str) -> Row:
    for row in Steps(store, run.number).matching("AND id = ?", step):
        return row
    return queries.unrecorded(store, run, step)


def _details(store: Store, run: StoredRun, rows: list[Row]) -> list[StepDetails]:
    for row in rows:
        # A loop's row is not written again for each pass.
        if row.passes is not None and row.status in queries.UNFINISHED:
            row.passes = sum(each.status == "completed" for each in passes.passes_of(store, run, row))
    return queries.step_details(store, run, rows)


def _directly_in(prefix: str) -> tuple[Any, ...]:
    return "AND substr(id, 1, ?) = ? AND NOT instr(substr(id, ?), '/')", len(prefix), prefix, len(prefix) + 1
