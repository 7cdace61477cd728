"""What every command that carries a run shows: its progress, then its outcome."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import typer

from pipec.api.history import Failure, failures_of, notes_of
from pipec.cli.console import EXIT_CANCELLED, EXIT_FAILED, EXIT_WAITING, Console, Stream
from pipec.render.failures import MOST_FAILURES_SHOWN, failure_lines
from pipec.render.progress import LogProgress
from pipec.render.runs import note_lines, summary_line
from pipec_model.graph.nodes import Graph
from pipec_runtime.record import Progress, Run

_EXITS = {"completed": 0, "waiting": EXIT_WAITING, "cancelled": EXIT_CANCELLED}


def progress(console: Console, pipeline: str) -> AbstractContextManager[Callable[[Progress], None]]:
    if not console.err.is_terminal:
        return nullcontext(LogProgress(console.err.line, console.err.paint))
    from pipec.render.live import live_progress

    return live_progress(pipeline, console.err.file)


def conclude(console: Console, graph: Graph, run: Run, seconds: float) -> NoReturn:
    """Show the failures, the summary and the result, and exit as the run's status says."""
    counts = Counter(step.status for step in run.steps)
    # A run completes only if every failure was handled, which spares reading them back.
    handled = counts["failed"]
    if run.error or (handled and run.status != "completed"):
        failures, handled = failures_of(run.run_id, MOST_FAILURES_SHOWN)
        show_failures(console.err, failures)
    console.err.lines(note_lines(notes_of(run.run_id, graph), console.err.paint))
    console.err.line(summary_line(run, seconds, counts, handled, console.err.paint))
    if console.as_json:
        console.out.json(run)
    elif run.outputs:
        _show_result(console.out, graph, run.outputs)
    raise typer.Exit(_EXITS.get(run.status, EXIT_FAILED))


def show_failures(stream: Stream, failures: Sequence[Failure]) -> None:
    if failures:
        stream.line("")
    for failure in failures:
        stream.lines(failure_lines(failure, stream.paint))


def _show_result(out: Stream, graph: Graph, outputs: dict[str, Any]) -> None:
    if len(graph.outputs) == 1:
        ((name, port),) = graph.outputs.items()
        if port.type == "Text":
            return out.line(outputs[name])
        if graph.unnamed:
            return out.json(outputs[name])
    return out.json(outputs)
