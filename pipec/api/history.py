"""Reading what the store holds of past and live runs."""

import math
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import get_args

from msgspec import json
from msgspec.structs import asdict

from pipec.api.times import read_time
from pipec.filesystem import invalid, refusing_faults
from pipec.project import Project
from pipec_grammar.diagnostic import listed
from pipec_model.graph.nodes import Graph
from pipec_runtime.history import logs, queries, summary
from pipec_runtime.records.run import RunDetails, RunStatus, RunSummary
from pipec_runtime.records.step_ids import is_within
from pipec_runtime.runs.reply import Question, open_questions
from pipec_runtime.store import runs as stored
from pipec_runtime.store.steps import Steps

_PIECE_BYTES = 1 << 16
STEPS_PER_BATCH = 1_000


def run_id_of(project: Project, run: str, pipeline: str | None) -> str:
    with project.store() as store:
        return stored.find_run(store, run, pipeline).id


@refusing_faults()
def runs(
    pipeline: str | None = None,
    *,
    status: RunStatus | None = None,
    since: str | date | timedelta | None = None,
    limit: int | None = None,
) -> list[RunSummary]:
    """The stored runs, the newest first: at most `limit`, of that pipeline and status.

    `since` leaves out those that started earlier. It is a time, or a duration such as `"7d"` for that long ago.
    """
    return list_runs(Project.at(), pipeline, status, since, limit)


def list_runs(
    project: Project,
    pipeline: str | None = None,
    status: str | None = None,
    since: str | date | timedelta | None = None,
    limit: int | None = None,
) -> list[RunSummary]:
    if status not in (None, *get_args(RunStatus)):
        raise invalid(f"a run's status is {listed(get_args(RunStatus), 'or')}, not `{status}`")
    if limit is not None and limit < 0:
        raise invalid(f"`limit` must be 0 or more, not {limit}")
    start = -math.inf if since is None else read_time(since, "since")
    with project.store() as store:
        found = [
            run for run in stored.all_runs(store, pipeline) if status in (None, run.status) and run.started_at >= start
        ]
    return [RunSummary(**queries.summary_of(run)) for run in found[:limit]]


def show_run(project: Project, run: str, step: str | None = None) -> RunDetails:
    with project.store() as store:
        return queries.show_run(store, run, step)


def has_live_jobs(project: Project, run: str) -> bool:
    with project.store() as store:
        return Steps(store, stored.find_run(store, run).number).has_live_jobs()


def run_as_json(project: Project, run: str, step: str | None = None) -> Iterator[bytes]:
    """What `show_run` gives, in pieces, since each step may repeat a large value. The first piece may be refused."""
    with project.store() as store:
        found = stored.find_run(store, run)
        rows = queries.rows_of(store, found, step)
        # A live loop's count of passes is right only once all rows are read. Reading the first refuses a wrong `step`.
        first = list(islice(rows, STEPS_PER_BATCH if found.ended_at else None))
        batches = chain([first], iter(lambda: list(islice(rows, STEPS_PER_BATCH)), []))
        fields = asdict(queries.run_details(store, found, ()))
        del fields["steps"]
        piece, separator = bytearray(_one_line(fields).removesuffix(b"}") + b', "steps": ['), b""
        for details in chain.from_iterable(queries.step_details(store, found, batch) for batch in batches):
            piece += separator + _one_line(details)
            separator = b", "
            if len(piece) >= _PIECE_BYTES:
                yield bytes(piece)
                piece.clear()
        yield bytes(piece + b"]}")


def _one_line(value: object) -> bytes:
    return json.format(json.encode(value), indent=0)


def id_and_graph(project: Project, run: str) -> tuple[str, Graph]:
    """`last` may name another run a moment later, so a command looks it up once."""
    run_id = run_id_of(project, run, None)
    return run_id, graph_of(project, run_id)


def graph_of(project: Project, run: str) -> Graph:
    with project.store() as store:
        return queries.graph_of(store, run)[0]


def files_of(project: Project, run: str, step: str | None = None) -> list[tuple[str, Path]]:
    with project.store() as store:
        return queries.files_of(store, run, step)


def logs_of(
    project: Project, run: str, step: str | None, *, all_tries: bool, follow: bool, errors: str
) -> Iterator[logs.LogChunk]:
    with project.store() as store:
        yield from logs.read_logs(store, run, step, all_tries=all_tries, follow=follow, errors=errors)


def questions_of(
    project: Project, run: str | None, step: str | None = None, pipeline: str | None = None
) -> list[Question]:
    with project.store() as store:
        if run is not None:
            run = stored.find_run(store, run, pipeline).id
            if step is not None:
                # This refuses a step that the run does not have.
                queries.show_run(store, run, step)
        found = open_questions(store, run)
    return [each for each in found if pipeline in (None, each.pipeline) and is_within(each.step, step)]


def outline_of(project: Project, run: str, step: str | None = None) -> summary.Outline:
    with project.store() as store:
        return summary.outline_of(store, run, step)


def notes_of(project: Project, run: str) -> summary.Notes:
    with project.store() as store:
        return summary.notes_of(store, run)
