"""What a report holds of a run, however large: rows stream past, and only those to be shown are kept."""

from collections import Counter, defaultdict

from msgspec import Struct

from pipec.api.failures import Failure, failures_of
from pipec.project import Project
from pipec_model.graph.nodes import Graph
from pipec_runtime.history import queries
from pipec_runtime.history.critical_path import CriticalPath, Span
from pipec_runtime.history.summary import with_handling
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import RunDetails, StepStatus
from pipec_runtime.records.step_ids import without_passes
from pipec_runtime.store import runs

MOST_PASSES = 200
MOST_STEPS = 2_000
MOST_TROUBLED_STEPS = 100
MOST_FAILURES = 20


class Report(Struct):
    """`run` has only the steps to show. `counts` covers all, by a step's id without its passes."""

    run: RunDetails
    graph: Graph
    counts: dict[str, Counter[StepStatus]]
    handled: int
    failures: list[Failure]
    critical_path: list[Span]


def report_of(project: Project, run: str, pipeline: str | None = None) -> Report:
    counts: defaultdict[str, Counter[StepStatus]] = defaultdict(Counter)
    selection, kept, handled = _Selection(), [], 0
    with project.store() as store:
        found = runs.find_run(store, run, pipeline)
        graph = runs.stored_graph(store, found)
        path = CriticalPath(graph)
        for row in with_handling(queries.rows_of(store, found)):
            counts[without_passes(row.id)][row.status] += 1
            handled += row.handled
            path.add(row)
            if selection.admits(row):
                kept.append(row)
        details = queries.run_details(store, found, kept)
    return Report(details, graph, counts, handled, failures_of(project, found.id, MOST_FAILURES)[0], path.spans())


class _Selection:
    """Each kind of step has its own allowance, so that a long loop hides neither a failure nor what follows it."""

    def __init__(self) -> None:
        self._passes: defaultdict[str, set[str]] = defaultdict(set)
        self._used: Counter[object] = Counter()

    def admits(self, row: Row) -> bool:
        its_pass = row.id[: row.id.rfind("]") + 1]
        passes = self._passes[without_passes(its_pass)]
        if len(passes) < MOST_PASSES:
            passes.add(its_pass)
        if its_pass in passes and self._take(bool(its_pass), MOST_STEPS):
            return True
        is_troubled = row.status in ("failed", "cancelled", "running", "waiting")
        return is_troubled and self._take((row.status, row.handled), MOST_TROUBLED_STEPS)

    def _take(self, allowance: object, most: int) -> bool:
        self._used[allowance] += 1
        return self._used[allowance] <= most
