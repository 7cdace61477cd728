"""Reading what the store holds of past and live runs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from pipec.filesystem import store_home
from pipec_model.graph.nodes import Graph, WhileNode, all_nodes
from pipec_runtime.history import logs, queries, summary
from pipec_runtime.records.run import RunDetails, RunSummary, StepDetails
from pipec_runtime.records.step_ids import is_within
from pipec_runtime.runs.reply import Question, open_questions
from pipec_runtime.store import Store, runs

STEPS_PER_BATCH = 1_000


def run_id_of(run: str, pipeline: str | None) -> str:
    with Store(store_home()) as store:
        return runs.find_run(store, run, pipeline).id


def list_runs(pipeline: str | None = None) -> list[RunSummary]:
    with Store(store_home()) as store:
        return queries.list_runs(store, pipeline)


def show_run(run: str, step: str | None = None) -> RunDetails:
    with Store(store_home()) as store:
        return queries.show_run(store, run, step)


@contextmanager
def reading_run(run: str, step: str | None) -> Iterator[tuple[dict[str, Any], Iterator[list[StepDetails]]]]:
    """What `show_run` gives, as the run's own fields and batches of its steps."""
    with Store(store_home()) as store:
        found = runs.find_run(store, run)
        rows = queries.rows_of(store, found, step)
        # A live loop's count of passes is right only once all rows are read. Reading the first refuses a wrong `step`.
        first = list(islice(rows, STEPS_PER_BATCH if found.ended_at else None))
        batches = chain([first], iter(lambda: list(islice(rows, STEPS_PER_BATCH)), []))
        fields = asdict(queries.run_details(store, found, ()))
        yield fields, (queries.step_details(store, found, batch) for batch in batches)


def graph_of(run: str) -> Graph:
    with Store(store_home()) as store:
        return queries.graph_of(store, run)[0]


def files_of(run: str, step: str | None = None) -> list[tuple[str, Path]]:
    with Store(store_home()) as store:
        return queries.files_of(store, run, step)


def logs_of(run: str, step: str | None, *, all_tries: bool, follow: bool, errors: str) -> Iterator[logs.Piece]:
    with Store(store_home()) as store:
        yield from logs.read_logs(store, run, step, all_tries=all_tries, follow=follow, errors=errors)


def questions_of(run: str | None, step: str | None = None, pipeline: str | None = None) -> list[Question]:
    with Store(store_home()) as store:
        if run is not None:
            run = runs.find_run(store, run, pipeline).id
            if step is not None:
                # This refuses a step that the run does not have.
                queries.show_run(store, run, step)
        found = open_questions(store, run)
    return [each for each in found if pipeline in (None, each.pipeline) and is_within(each.step, step)]


def outline_of(run: str, step: str | None = None) -> summary.Outline:
    with Store(store_home()) as store:
        return summary.outline_of(store, run, step)


def notes_of(run: str, graph: Graph) -> Counter[tuple[str, str]]:
    # Only these nodes end with a note, which spares most runs from being read back.
    if not any(isinstance(node, WhileNode) and node.limit is not None for node in all_nodes(graph)):
        return Counter()
    with Store(store_home()) as store:
        return summary.notes_of(store, run)
