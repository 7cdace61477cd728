"""Reading what the store holds of past and live runs."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from pipec.project import Loader, store_home
from pipec_grammar.parse import ParseError, decode
from pipec_model.graph.nodes import Graph, Node, WhileNode
from pipec_runtime import history, outline, tailing
from pipec_runtime.record import Error, RunDetails, RunSummary, StepDetails
from pipec_runtime.replying import Question, open_questions
from pipec_runtime.store import Store, runs

STEPS_PER_BATCH = 1_000
TAIL_LINES = 20
TAIL_BYTES = 16_384


class Declaration(Struct):
    """Where a step is declared. `lines` holds its first line and its action's, if the source still has them."""

    file: Path
    line: int
    lines: dict[int, str]


class Failure(Struct):
    """What a person needs to understand a failure. Only a missing output of the run has no `step`."""

    error: Error
    step: StepDetails | None = None
    declaration: Declaration | None = None
    log_tail: str = ""


def run_id_of(run: str, pipeline: str | None) -> str:
    with Store(store_home()) as store:
        return runs.find_run(store, run, pipeline).id


def list_runs(pipeline: str | None = None) -> list[RunSummary]:
    with Store(store_home()) as store:
        return history.list_runs(store, pipeline)


def show_run(run: str, step: str | None = None) -> RunDetails:
    with Store(store_home()) as store:
        return history.show_run(store, run, step)


@contextmanager
def reading_run(run: str, step: str | None) -> Iterator[tuple[dict[str, Any], Iterator[list[StepDetails]]]]:
    """What `show_run` gives, as the run's own fields and batches of its steps."""
    with Store(store_home()) as store:
        found = runs.find_run(store, run)
        rows = history.rows_of(store, found, step)
        # A live loop's count of passes is right only once all rows are read. Reading the first refuses a wrong `step`.
        first = list(islice(rows, STEPS_PER_BATCH if found.ended_at else None))
        batches = chain([first], iter(lambda: list(islice(rows, STEPS_PER_BATCH)), []))
        fields = asdict(history.run_details(store, found, ()))
        yield fields, (history.step_details(store, found, batch) for batch in batches)


def graph_of(run: str) -> Graph:
    with Store(store_home()) as store:
        return history.graph_of(store, run)[0]


def files_of(run: str, step: str | None = None) -> list[tuple[str, Path]]:
    with Store(store_home()) as store:
        return history.files_of(store, run, step)


def logs_of(run: str, step: str | None, *, all_tries: bool, follow: bool, errors: str) -> Iterator[tailing.Piece]:
    with Store(store_home()) as store:
        yield from tailing.read_logs(store, run, step, all_tries=all_tries, follow=follow, errors=errors)


def questions_of(run: str | None, step: str | None = None, pipeline: str | None = None) -> list[Question]:
    with Store(store_home()) as store:
        if run is not None:
            run = runs.find_run(store, run, pipeline).id
            if step is not None:
                # This refuses a step that the run does not have.
                history.show_run(store, run, step)
        found = open_questions(store, run)
    return [each for each in found if pipeline in (None, each.pipeline) and history.is_within(each.step, step)]


def outline_of(run: str, step: str | None = None) -> outline.Outline:
    with Store(store_home()) as store:
        return outline.outline_of(store, run, step)


def notes_of(run: str, graph: Graph) -> Counter[tuple[str, str]]:
    # Only these nodes end with a note, which spares most runs from being read back.
    nodes = (node for flow in (graph, *graph.pipelines.values()) for node in flow.nodes)
    if not any(isinstance(node, WhileNode) and node.limit is not None for node in nodes):
        return Counter()
    with Store(store_home()) as store:
        return outline.notes_of(store, run)


def failures_of(run: str, most: int, home: Path | None = None) -> tuple[list[Failure], int]:
    """The failures that ended a run, the one that it reports first; and the number of those that were handled."""
    with Store(home or store_home()) as store:
        found = outline.failures_of(store, run, most)
        graph, folder = history.graph_of(store, run)
    failures = []
    for error, failed in found.unhandled:
        if failed is None:
            failures.append(Failure(error))
        else:
            tail = "\n".join(_end_of_log(failed.log).rstrip().split("\n")[-TAIL_LINES:])
            failures.append(Failure(error, failed, _declaration(history.node_of(graph, failed.id), folder), tail))
    return failures, found.handled


def _declaration(node: Node, folder: Path) -> Declaration | None:
    if node.source is None:
        return None
    file, line = Path(os.path.normpath(folder / node.source.file)), node.source.line
    lines = {}
    with suppress(OSError, ParseError):
        source = decode(str(file), Loader()(file))
        if line > 0 and node.id in source.line(line):
            lines = {number: source.line(number) for number in (line, max(line, node.source.action_line or line))}
    return Declaration(file, line, lines)


def _end_of_log(path: str | None) -> str:
    if path is None:
        return ""
    try:
        with open(path, "rb") as log:
            log.seek(max(0, os.path.getsize(path) - TAIL_BYTES))
            return log.read(TAIL_BYTES).decode(errors="replace")
    except OSError as error:
        return f"(cannot read {path}: {error.strerror})"
