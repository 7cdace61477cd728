"""What a person needs to understand why a run failed."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from pipec.filesystem import Loader
from pipec.project import Project
from pipec_grammar.parser.parse import ParseError, decode
from pipec_model.graph.nodes import Node, Position, StageNode, SwitchNode
from pipec_runtime.history import queries, summary
from pipec_runtime.records.run import Error, StepDetails
from pipec_runtime.records.step_ids import node_of

TAIL_LINES = 20
TAIL_BYTES = 16_384


class Declaration(Struct):
    """Where a step is declared, or the argument that failed it.

    `lines` holds its first line and a one-line action, if the source still has them.
    """

    file: Path
    line: int
    lines: dict[int, str]


class Failure(Struct):
    """What a person needs to understand a failure. Only a missing output of the run has no `step`."""

    error: Error
    step: StepDetails | None = None
    declaration: Declaration | None = None
    log_tail: str = ""


def failures_of(project: Project, run: str, most: int) -> tuple[list[Failure], int]:
    """The failures that ended a run, the one that it reports first; and the number of those that were handled."""
    with project.store() as store:
        found = summary.failures_of(store, run, most)
        graph, folder = queries.graph_of(store, run)
    failures = []
    for error, failed in found.unhandled:
        if failed is None:
            failures.append(Failure(error))
        else:
            tail = "\n".join(_end_of_log(failed.log).rstrip().split("\n")[-TAIL_LINES:])
            failures.append(Failure(error, failed, _declaration(node_of(graph, failed.id), error, folder), tail))
    return failures, found.handled


def _declaration(node: Node, error: Error, folder: Path) -> Declaration | None:
    expression = _failed_expression(node, error)
    if (place := expression or node.source) is None:
        return None
    file, line = Path(os.path.normpath(folder / place.file)), place.line
    lines = {}
    with suppress(OSError, ParseError):
        source = decode(str(file), Loader()(file))
        if line > 0 and (expression or (node.uses or node.id) in source.line(line)):
            action = line if _has_long_program(node) else max(line, place.action_line or line)
            lines = {number: source.line(number) for number in (line, action)}
    return Declaration(file, line, lines)


def _failed_expression(node: Node, error: Error) -> Position | None:
    """The argument or condition whose place the message gives."""
    cases = node.cases if isinstance(node, SwitchNode) else []
    places = [*(port.source for port in node.inputs.values()), *(case.source for case in cases)]
    return next((place for place in places if place and f"({place})" in error.message), None)


def _has_long_program(node: Node) -> bool:
    """The first of its lines would be taken for the one that failed."""
    program = node.program if isinstance(node, StageNode) else None
    return program is not None and "\n" in (program.text or "").strip()


def _end_of_log(path: str | None) -> str:
    if path is None:
        return ""
    try:
        with open(path, "rb") as log:
            log.seek(max(0, os.path.getsize(path) - TAIL_BYTES))
            return log.read(TAIL_BYTES).decode(errors="replace")
    except OSError as error:
        return f"(cannot read {path}: {error.strerror})"
