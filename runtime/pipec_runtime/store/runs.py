"""The stored runs themselves, without their steps."""

import hashlib
import sys
import time
from contextlib import suppress
from typing import Any

from msgspec import Struct, json

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_runtime.options import Options
from pipec_runtime.records.run import Error, RunStatus
from pipec_runtime.scheduler.run_state import Borrowed
from pipec_runtime.store.database import Store
from pipec_runtime.store.leftovers import note_borrowed
from pipec_runtime.store.ownership import unowned

LAST = "last"


class StoredRun(Struct):
    number: int
    id: str
    pipeline: str
    file: str | None
    status: RunStatus
    started_at: float
    ended_at: float | None
    started_by: str
    stopped_by: str | None
    attempts: int
    seconds_worked: float
    kept: bool
    graph: str


class Origin(Struct, kw_only=True, omit_defaults=True):
    """What a run started from. `state` is every variable's value then, and `defaulted` names inputs not given.

    A partial run has only the `selected` nodes, with `given` values for the inputs that this cuts off. No earlier
    result stands in for those in `only`. `reuse` is the id of the run whose results it takes.
    """

    folder: str
    cwd: str
    inputs: dict[str, Any]
    state: dict[str, Any]
    defaulted: set[str] = set()
    selected: set[str] | None = None
    given: dict[str, dict[str, Any]] = {}
    borrowed: Borrowed = {}
    only: set[str] = set()
    reuse: str | None = None


class RunValues(Struct):
    origin: Origin
    options: Options
    outputs: dict[str, Any] | None
    error: Error | None


_TABLES_BY_RUN = (
    "run_values",
    "borrowed_files",
    "waits",
    "stops",
    "triggered_runs",
    "revivals",
    "announcements",
    "claims",
)
_SELECT = f"SELECT {', '.join(StoredRun.__struct_fields__)} FROM runs"


def new_run_id(store: Store, now: float) -> str:
    second = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(now))
    with store.transaction():
        ((used,),) = store.query("SELECT ifnull(max(used), 0) + 1 FROM run_ids WHERE second = ?", second)
        store.write("INSERT OR REPLACE INTO run_ids VALUES (?, ?)", second, used)
    return second if used == 1 else f"{second}_{used}"


def add_run(
    store: Store, run_id: str, graph: Graph, file: str | None, origin: Origin, options: Options, now: float, by: str
) -> StoredRun:
    with store.transaction():
        names = "id, pipeline, file, status, started_at, started_by, graph"
        columns = run_id, graph.name, store.encode(file), "running", now, by, _keep_graph(store, graph)
        number = store.insert(f"INSERT INTO runs ({names}) VALUES (?, ?, ?, ?, ?, ?, ?)", *columns)
        encoded = store.encode(origin)
        note_borrowed(store, number, encoded)
        store.write("INSERT INTO run_values VALUES (?, ?, ?, NULL, NULL)", number, encoded, store.encode(options))
        return _select(store, "WHERE number = ?", number)[0]


def update_run(store: Store, run: StoredRun) -> None:
    """Write what the run's owner keeps up to date."""
    names = "status, ended_at, stopped_by, attempts, seconds_worked, graph"
    columns = run.status, run.ended_at, run.stopped_by, run.attempts, run.seconds_worked, run.graph
    store.write(f"UPDATE runs SET ({names}) = (?, ?, ?, ?, ?, ?) WHERE number = ?", *columns, run.number)


def attempts_of(store: Store, run: StoredRun) -> int | None:
    """As stored now. None if the run is gone."""
    found = store.query("SELECT attempts FROM runs WHERE number = ? AND id = ?", run.number, run.id)
    return found[0][0] if found else None


def set_outcome(store: Store, run: StoredRun, outputs: dict[str, Any] | None, error: Error | None) -> None:
    statement = "UPDATE run_values SET outputs = ?, error = ? WHERE run = ?"
    store.write(statement, store.encode(outputs), store.encode(error), run.number)


def reopen_run(store: Store, run: StoredRun, graph: Graph, options: Options) -> None:
    with store.transaction():
        run.graph = _keep_graph(store, graph)
        update_run(store, run)
        set_outcome(store, run, None, None)
        store.write("UPDATE run_values SET options = ? WHERE run = ?", store.encode(options), run.number)


def set_kept(store: Store, run: StoredRun, kept: bool) -> None:
    if not store.write("UPDATE runs SET kept = ? WHERE number = ?", kept, run.number).rowcount:
        raise _cleared(run)


def delete_run(store: Store, run: StoredRun) -> None:
    """All but its steps and its graph."""
    with store.transaction():
        for table in _TABLES_BY_RUN:
            store.write(f"DELETE FROM {table} WHERE run = ?", run.number)
        store.write("DELETE FROM runs WHERE number = ?", run.number)


def delete_unused_graphs(store: Store) -> None:
    store.write("DELETE FROM graphs WHERE digest NOT IN (SELECT graph FROM runs)")


def is_recorded(store: Store, run_id: str) -> bool:
    return bool(store.query("SELECT 1 FROM runs WHERE id = ?", run_id))


def ended_before_the_last(store: Store, latest: StoredRun, count: int) -> list[StoredRun]:
    """The ended runs of the same file and pipeline, apart from `count` of them: `latest`, and the last to end."""
    clause = "WHERE pipeline = ? AND file = ? AND ended_at IS NOT NULL AND number != ? ORDER BY ended_at DESC"
    file, others = store.encode(latest.file), min(count - 1, sys.maxsize)
    return _select(store, f"{clause} LIMIT -1 OFFSET ?", latest.pipeline, file, latest.number, others)


def being_reused(store: Store) -> set[str]:
    """The ids of the runs that unfinished ones take results from."""
    found = store.query("SELECT origin FROM runs JOIN run_values ON run = number WHERE ended_at IS NULL")
    return {reused for (origin,) in found if (reused := store.decode(origin, Origin).reuse)}


def size_of_values(store: Store, run: StoredRun) -> int:
    statement = "SELECT total(length(origin) + ifnull(length(outputs), 0)) FROM run_values WHERE run = ?"
    return int(store.query(statement, run.number)[0][0])


def owned_run(store: Store, run: StoredRun) -> StoredRun:
    """The run as it stands now that the caller holds its lock."""
    for found in _select(store, "WHERE number = ?", run.number):
        found.status = "interrupted" if found.status == "running" else found.status
        return found
    raise _cleared(run)


def find_run(store: Store, name: str, pipeline: str | None = None) -> StoredRun:
    """The run of that id, or for "last" the newest one (of that pipeline)."""
    found = (
        all_runs(store, pipeline, most=1) if name == LAST else _with_status(store, _select(store, "WHERE id = ?", name))
    )
    if not found:
        what = f"no run `{name}`" if name != LAST else f"no run of `{pipeline}`" if pipeline else "no run yet"
        raise PipecError("run_not_found", f"there is {what} in {store.home}; `pipec runs list` shows the runs")
    if pipeline not in (None, found[0].pipeline):
        raise PipecError("run_not_found", f"the run {name} is of `{found[0].pipeline}`, not of `{pipeline}`")
    return found[0]


def all_runs(store: Store, pipeline: str | None = None, most: int = -1) -> list[StoredRun]:
    """The newest first."""
    clause = "WHERE pipeline = ifnull(?, pipeline) ORDER BY number DESC LIMIT ?"
    return _with_status(store, _select(store, clause, pipeline, most))


def runs_where(store: Store, clause: str, *parameters: Any) -> list[StoredRun]:
    return _with_status(store, _select(store, clause, *parameters))


def unfinished_runs(store: Store) -> list[StoredRun]:
    return _with_status(store, _select(store, "WHERE ended_at IS NULL"))


def interrupted_runs(store: Store) -> list[StoredRun]:
    found = _with_status(store, _select(store, "WHERE ended_at IS NULL AND status != 'waiting' ORDER BY number"))
    return [run for run in found if run.status == "interrupted"]


def revivals_of(store: Store, run: StoredRun) -> int:
    return len(store.query("SELECT 1 FROM revivals WHERE run = ?", run.number))


def note_revival(store: Store, run: StoredRun) -> None:
    store.write("INSERT INTO revivals VALUES (?)", run.number)


def values_of(store: Store, run: StoredRun) -> RunValues:
    statement = "SELECT origin, options, outputs, error FROM run_values WHERE run = ?"
    for origin, options, outputs, error in store.query(statement, run.number):
        return RunValues(
            store.decode(origin, Origin),
            store.decode(options, Options),
            store.decode(outputs or b"null", Any),
            store.decode(error or b"null", Error | None),
        )
    raise _cleared(run)


def stored_graph(store: Store, run: StoredRun) -> Graph:
    for (document,) in store.query("SELECT document FROM graphs WHERE digest = ?", run.graph):
        graph: Graph = store.decode(document, Graph)
        return graph
    raise _cleared(run)


def _keep_graph(store: Store, graph: Graph) -> str:
    # Not through the codec: a path that the source spells out stays as written, wherever the source is.
    document = json.encode(graph)
    digest = hashlib.sha256(document).hexdigest()
    store.write("INSERT OR IGNORE INTO graphs VALUES (?, ?)", digest, document)
    return digest


def _cleared(run: StoredRun) -> PipecError:
    return PipecError("run_not_found", f"the run {run.id} has just been cleared")


def _select(store: Store, clause: str, *parameters: Any) -> list[StoredRun]:
    return [
        StoredRun(number, run_id, pipeline, store.decode(file, str | None), *others)
        for number, run_id, pipeline, file, *others in store.query(f"{_SELECT} {clause}", *parameters)
    ]


def _with_status(store: Store, runs: list[StoredRun]) -> list[StoredRun]:
    """A running run whose lock is free has lost its process, unless it has ended since it was read."""
    for place, run in enumerate(runs):
        if run.status == "running":
            with unowned(store, run.id) as free, suppress(PipecError):
                runs[place] = owned_run(store, run) if free else run
    return runs
