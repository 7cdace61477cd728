"""A loop's passes. They have no rows of their own, so SQLite sums each up from the rows of its steps."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from pipec_runtime.history.queries import UNFINISHED, shown_status
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import StepStatus, local_time
from pipec_runtime.records.step_ids import enclosing, members_of
from pipec_runtime.store import Store, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps

# A pass takes the last of these that any of its steps has. A handled failure counts as completed, and so does a skipped
# step, unless a stop kept it from running.
_STATUSES: tuple[StepStatus, ...] = ("completed", "cancelled", "failed", "pending", "waiting", "running")
_RANK = (
    "CASE WHEN status = 'failed' AND handled THEN 0 WHEN reason = 'run_stopped' THEN 1 ELSE CASE status"
    + "".join(f" WHEN '{status}' THEN {rank}" for rank, status in enumerate(_STATUSES))
    + " ELSE 0 END END"
)


class Pass(Struct, gc=False):
    """`handled` says that a step in it failed, and that the pass went on."""

    id: str
    number: int
    status: StepStatus
    key: str | None
    handled: bool
    started_at: str | None = None
    ended_at: str | None = None


class PassPage(Struct):
    passes: list[Pass]
    total: int
    offset: int


class PassQuery(Struct, kw_only=True):
    """The status `failed` also finds handled failures. `search` is part of a key, or a whole number.

    With `near`, a pass's id, the page is the one that holds it.
    """

    status: str | None = None
    search: str = ""
    near: str | None = None
    offset: int
    limit: int

    def admits(self, each: Pass) -> bool:
        has_status = self.status in (None, each.status) or (self.status == "failed" and each.handled)
        text = self.search.strip().casefold()
        return has_status and (text in ("", str(each.number)) if each.key is None else text in each.key.casefold())


def passes_page(store: Store, run: StoredRun, loop: Row, query: PassQuery) -> PassPage:
    every = passes_of(store, run, loop) if loop.ended_at is None else _final(store.home, run.id, loop.id, loop.ended_at)
    found = [each for each in every if query.admits(each)]
    places = (place - place % query.limit for place, each in enumerate(found) if each.id == query.near)
    offset = next(places, query.offset)
    return PassPage(_with_times(store, run, loop, found[offset : offset + query.limit]), len(found), offset)


def passes_of(store: Store, run: StoredRun, loop: Row) -> list[Pass]:
    """In the order of their items, and without their times."""
    body_size = len(members_of(runs.stored_graph(store, run), loop.id))
    label, is_direct = _label_and_directness(loop)
    direct = f"FILTER (WHERE {is_direct})"
    groups = Steps(store, run.number).columns(
        f"{label}, max(item) {direct}, max({_RANK}) {direct}, count(*) {direct}, max(handled AND status = 'failed')",
        "AND substr(id, 1, ?) = ? GROUP BY 1",
        len(loop.id) + 1,
        f"{loop.id}[",
    )
    passes = []
    for name, item, rank, steps, handled in groups:
        status = _STATUSES[rank or 0]
        if status == "completed" and steps < body_size:
            status = "running" if loop.status in UNFINISHED else "cancelled"
        number, key = (int(name), None) if item is None else (item, unquote(name))
        passes.append(Pass(f"{loop.id}[{name}]", number, shown_status(run, status), key, bool(handled)))
    return sorted(passes, key=lambda each: each.number)


@lru_cache(maxsize=4)
def _final(home: Path, run_id: str, loop: str, ended_at: float) -> list[Pass]:
    """Grouping reads all of a loop's steps. Once it has ended they stay as they are, until it ends at another time."""
    with Store(home) as store:
        run = runs.find_run(store, run_id)
        rows = list(Steps(store, run.number).matching("AND id = ?", loop))
        return passes_of(store, run, rows[0]) if rows else []


def _with_times(store: Store, run: StoredRun, loop: Row, passes: list[Pass]) -> list[Pass]:
    label, is_direct = _label_and_directness(loop)
    clause = f"AND substr(id, 1, ?) = ? AND {is_direct} AND {label} IN ({', '.join('?' * len(passes))})"
    labels = [each.id[len(loop.id) + 1 : -1] for each in passes]
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for row in Steps(store, run.number).matching(clause, len(loop.id) + 1, f"{loop.id}[", *labels):
        rows[enclosing(row.id)].append(row)

    def timed(each: Pass) -> Pass:
        start = min((row.started_at for row in rows[each.id] if row.started_at), default=None)
        end = max((row.ended_at for row in rows[each.id] if row.ended_at and row.started_at), default=None)
        ended_at = local_time(end) if end and each.status not in (*UNFINISHED, "interrupted") else None
        return replace(each, started_at=local_time(start) if start else None, ended_at=ended_at)

    return [timed(each) for each in passes]


def _label_and_directness(loop: Row) -> tuple[str, str]:
    """SQL for what stands between the brackets of a step's pass, and for whether it is directly in that pass."""
    rest = f"substr(id, {len(loop.id) + 2})"
    return f"substr({rest}, 1, instr({rest}, ']') - 1)", f"{rest} NOT GLOB '*/*/*'"
