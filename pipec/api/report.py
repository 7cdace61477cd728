"""What a report holds of a run, however large: rows stream past, and only those to be shown are kept."""

from collections import Counter, defaultdict

from msgspec import Struct

from pipec.api.failures import Failure, failures_of
from pipec.project import Project
from pipec_model.graph.nodes import Graph
from pipec_runtime.history import queries
from pipec_runtime.history.critical_path import CriticalPath, Span
from pipec_runtime.history.summary import with_handling
from pipec_runtime.jobs.needs import ONE_CPU, Usage
from pipec_runtime.records.row import Row, Try
from pipec_runtime.records.run import RunDetails, StepStatus
from pipec_runtime.records.step_ids import without_passes
from pipec_runtime.store import runs

MOST_PASSES = 200
MOST_STEPS = 2_000
MOST_TROUBLED_STEPS = 100
MOST_FAILURES = 20


class NodeUsage(Struct):
    """Over the last tries of a node's steps. `peak_memory` and `memory` are of the one that came nearest its request.

    `cpus` is the most that any asked for. `reserved` is their cpus times their seconds, or None if some of that time
    may have been spent in a batch system's queue.
    """

    steps: int = 0
    peak_memory: int = 0
    memory: int | None = None
    cpus: int = 1
    cpu_seconds: float = 0.0
    reserved: float | None = 0.0

    def add(self, tried: Try, used: Usage) -> None:
        needs, peak = tried.needs or ONE_CPU, used.peak_memory or 0
        if not self.steps or peak * (self.memory or 1) > self.peak_memory * (needs.memory or 1):
            self.peak_memory, self.memory = peak, needs.memory
        self.steps += 1
        self.cpus = max(self.cpus, needs.cpus)
        self.cpu_seconds += used.cpu_seconds
        if self.reserved is None or tried.job or tried.started_at is None or tried.ended_at is None:
            self.reserved = None
        else:
            self.reserved += needs.cpus * (tried.ended_at - tried.started_at)


class Report(Struct):
    """`run` has only the steps to show. `counts` and `usage` cover all, by a step's id without its passes."""

    run: RunDetails
    graph: Graph
    counts: dict[str, Counter[StepStatus]]
    handled: int
    failures: list[Failure]
    critical_path: list[Span]
    usage: dict[str, NodeUsage]


def report_of(project: Project, run: str, pipeline: str | None = None) -> Report:
    counts: defaultdict[str, Counter[StepStatus]] = defaultdict(Counter)
    usage: defaultdict[str, NodeUsage] = defaultdict(NodeUsage)
    selection, kept, handled = _Selection(), [], 0
    with project.store() as store:
        found = runs.find_run(store, run, pipeline)
        graph = runs.stored_graph(store, found)
        path = CriticalPath(graph)
        for row in with_handling(queries.rows_of(store, found)):
            counts[without_passes(row.id)][row.status] += 1
            handled += row.handled
            path.add(row)
            if (tried := row.last_try) and tried.usage:
                usage[without_passes(row.id)].add(tried, tried.usage)
            if selection.admits(row):
                kept.append(row)
        details = queries.run_details(store, found, kept)
    failures = failures_of(project, found.id, MOST_FAILURES)[0]
    return Report(details, graph, counts, handled, failures, path.spans(), usage)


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
