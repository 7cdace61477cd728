"""Parts of the store, a page at a time. SQLite sifts a run by its ids and statuses, and only a page is decoded."""

from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from pipec_runtime.history import queries
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import StepDetails, StepStatus
from pipec_runtime.records.step_ids import enclosing, members_of, without_passes
from pipec_runtime.store import Store, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps

# A pass takes the last of these that any of its steps has. A skipped step or a handled failure counts as completed.
_PASS_STATUSES: tuple[StepStatus, ...] = ("completed", "cancelled", "failed", "pending", "waiting", "running")
_RANK = (
    "CASE WHEN status = 'failed' AND handled THEN 0 ELSE CASE status"
    + "".join(f" WHEN '{status}' THEN {rank}" for rank, status in enumerate(_PASS_STATUSES))
    + " ELSE 0 END END"
)


class Pass(Struct):
    id: str
    number: int
    status: StepStatus


class PassPage(Struct):
    passes: list[Pass]
    total: int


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


def passes_page(store: Store, run: StoredRun, loop: str, status: str | None, offset: int, limit: int) -> PassPage:
    row = _row(store, run, loop)
    every = _passes(store, run, row) if row.ended_at is None else _final_passes(store.home, run.id, loop, row.ended_at)
    passes = [each for each in every if status in (None, each[1])]
    shown = [Pass(f"{loop}[{number}]", number, fate) for number, fate in passes[offset : offset + limit]]
    return PassPage(shown, len(passes))


def status_counts(store: Store, run: StoredRun) -> dict[str, Counter[StepStatus]]:
    """By a step's id without its passes."""
    outermost_pass_cut = "substr(id, 1, instr(id, '[') - 1) || substr(id, instr(id, ']') + 1)"
    counts: defaultdict[str, Counter[StepStatus]] = defaultdict(Counter)
    groups = Steps(store, run.number).columns(f"{outermost_pass_cut}, status, count(*)", "GROUP BY 1, 2")
    for step, status, count in groups:
        counts[without_passes(step)][status] += count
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
            row.passes = sum(status == "completed" for _, status in _passes(store, run, row))
    return queries.step_details(store, run, rows)


@lru_cache(maxsize=4)
def _final_passes(home: Path, run_id: str, loop: str, ended_at: float) -> list[tuple[int, StepStatus]]:
    """Grouping reads all of a loop's steps. Once it has ended they stay as they are, until it ends at another time."""
    with Store(home) as store:
        run = runs.find_run(store, run_id)
        return _passes(store, run, _row(store, run, loop))


def _passes(store: Store, run: StoredRun, loop: Row) -> list[tuple[int, StepStatus]]:
    graph = runs.stored_graph(store, run)
    body_size = len(members_of(graph, loop.id))
    after = len(loop.id) + 2
    groups = Steps(store, run.number).columns(
        f"CAST(substr(id, {after}) AS INTEGER), max({_RANK}), count(*)",
        f"AND id > ? AND id < ? AND substr(id, {after}) NOT GLOB '*/*/*' GROUP BY 1 ORDER BY 1",
        f"{loop.id}[",
        f"{loop.id}[:",
    )
    is_live = loop.status in queries.UNFINISHED
    return [
        (number, "running" if is_live and not rank and steps < body_size else _PASS_STATUSES[rank])
        for number, rank, steps in groups
    ]


def _directly_in(prefix: str) -> tuple[Any, ...]:
    return "AND substr(id, 1, ?) = ? AND NOT instr(substr(id, ?), '/')", len(prefix), prefix, len(prefix) + 1
