"""What every command that carries a run shows: its progress, then its outcome."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import typer

from pipec.api.history import failures_of, handled_steps, show_run
from pipec.cli.console import EXIT_CANCELLED, EXIT_FAILED, EXIT_WAITING, Console, Stream
from pipec.render.failures import MOST_FAILURES_SHOWN, failure_lines
from pipec.render.progress import LogProgress
from pipec.render.runs import summary_line
from pipec_model.graph.nodes import Graph
from pipec_runtime.record import Progress, Run, RunDetails

_EXITS = {"completed": 0, "waiting": EXIT_WAITING, "cancelled": EXIT_CANCELLED}


def progress(console: Console, pipeline: str) -> AbstractContextManager[Callable[[Progress], None]]:
    if not console.err.is_terminal:
        return nullcontext(LogProgress(console.err.line, console.err.paint))
    from pipec.render.live import live_progress

    return live_progress(pipeline, console.err.file)


def conclude(console: Console, graph: Graph, run: Run, seconds: float) -> NoReturn:
    """Show the failures, the summary and the result, and exit as the run's status says."""
    # A run completes only if every failure was handled, which spares reading a large run back.
    handled = sum(step.status == "failed" for step in run.steps)
    if run.error or (handled and run.status != "completed"):
        details = show_run(run.run_id)
        handled = len(handled_steps(details))
        show_failures(console.err, details)
    console.err.line(summary_line(run, seconds, handled, console.err.paint))
    if console.as_json:
        console.out.json(run)
    elif run.outputs:
        _show_result(console.out, graph, run.outputs)
    raise typer.Exit(_EXITS.get(run.status, EXIT_FAILED))


def show_failures(stream: Stream, run: RunDetails) -> None:
    failures = failures_of(run, MOST_FAILURES_SHOWN)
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
