"""Reading what the store holds of past and live runs."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from pipec.project import Loader, store_home
from pipec_grammar.parse import ParseError, decode
from pipec_model.graph.nodes import Graph, Node, WhileNode
from pipec_runtime import history, outline
from pipec_runtime.record import Error, RunDetails, RunSummary, StepDetails
from pipec_runtime.store import Store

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


class Log(Struct):
    step: str
    path: str | None
    text: str
    traceback: str | None


def list_runs(pipeline: str | None = None) -> list[RunSummary]:
    with Store(store_home()) as store:
        return history.list_runs(store, pipeline)


def show_run(run: str, step: str | None = None) -> RunDetails:
    with Store(store_home()) as store:
        return history.show_run(store, run, step)


def files_of(run: str, step: str | None = None) -> list[tuple[str, Path]]:
    with Store(store_home()) as store:
        return history.files_of(store, run, step)


def logs_of(run: str, step: str | None = None) -> list[Log]:
    """The log and traceback of each step that has either."""
    logs = (Log(each.id, each.log, _read_log(each.log), each.traceback) for each in show_run(run, step).steps)
    return [log for log in logs if log.text or log.traceback]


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


def failures_of(run: str, most: int) -> tuple[list[Failure], int]:
    """The failures that ended a run, the one that it reports first; and the number of those that were handled."""
    with Store(store_home()) as store:
        found = outline.failures_of(store, run, most)
        graph, folder = history.graph_of(store, run)
    failures = []
    for error, failed in found.unhandled:
        if failed is None:
            failures.append(Failure(error))
        else:
            tail = "\n".join(_read_log(failed.log, TAIL_BYTES).rstrip().split("\n")[-TAIL_LINES:])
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


def _read_log(path: str | None, last_bytes: int | None = None) -> str:
    if path is None:
        return ""
    try:
        with open(path, "rb") as log:
            if last_bytes is not None:
                log.seek(max(0, os.path.getsize(path) - last_bytes))
            return log.read().decode(errors="replace")
    except OSError as error:
        return f"(cannot read {path}: {error.strerror})"
