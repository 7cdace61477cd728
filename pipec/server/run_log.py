"""What the server's log says of the served files at the start, and of each of their runs that ends or waits."""

from collections.abc import Iterator

from pipec.api.service import Served
from pipec.api.triggers import list_triggers, source_problem
from pipec.render.text import counted
from pipec.server.access import ServedProject
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import all_nodes
from pipec_runtime.history import pages
from pipec_runtime.jobs.secrets import require_secrets
from pipec_runtime.records.hints import advice_for, command
from pipec_runtime.store import Store, runs
from pipec_runtime.store.runs import StoredRun


def introduction(served_project: ServedProject, served: Served) -> Iterator[str]:
    if served.problem:
        yield f"{served.name}: not served: {served.problem}"
        return
    listed = list_triggers(served_project.project, served)
    line = f"{served.name}: serving {counted(len(served.pipelines), 'pipeline')}"
    if listed.triggers:
        line += f" and {counted(len(listed.triggers), 'trigger')}{'' if listed.on else ', switched off'}"
    ticks = [each.next_tick for each in listed.triggers if each.next_tick]
    yield f"{line}; the next tick is at {min(ticks)}" if ticks else line
    for served_trigger in served.served_trigger:
        if problem := source_problem(served_trigger, served_project):
            yield f"{served_trigger}: warning: {problem}"
    graphs = [*(each.graph for each in served.pipelines.values()), *(each.graph for each in served.served_trigger)]
    for graph in {graph.name: graph for graph in graphs}.values():
        try:
            require_secrets(all_nodes(graph))
        except PipecError as refusal:
            yield f"{served.name}: warning: `{graph.name}` cannot start: {refusal.message}"


class RunLog:
    """It tells of the runs that wait when it is made, but not of those that have ended by then."""

    def __init__(self, store: Store, served_project: ServedProject) -> None:
        self._served_project = served_project
        self._mark: object = None
        self._told = {_moment(run) for run in runs.all_runs(store) if run.ended_at is not None}

    def news(self, store: Store) -> Iterator[str]:
        if (mark := pages.runs_mark(store)) == self._mark:
            return
        at_rest = {_moment(run): run for run in runs.all_runs(store) if run.status not in ("running", "interrupted")}
        for moment, run in reversed(at_rest.items()):
            if moment not in self._told and self._served_project.serves(run):
                yield f"the run {run.id} of `{run.pipeline}` {_outcome(store, run)}"
        self._mark, self._told = mark, set(at_rest)


def _moment(run: StoredRun) -> tuple[str, int, str]:
    return run.id, run.attempts, run.status


def _outcome(store: Store, run: StoredRun) -> str:
    if run.status == "waiting":
        return f"is waiting; `{command('runs', 'asks', run.id)}` shows for what"
    if run.status == "failed" and (error := runs.values_of(store, run).error):
        cause = error.message.partition("\n")[0].removesuffix(".")
        return f"failed at `{error.step}`: {cause}. {advice_for(run.id, run.status)}"
    return f"was stopped by {run.stopped_by}" if run.status == "cancelled" and run.stopped_by else run.status
