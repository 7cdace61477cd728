"""How a command that worked on a run ends: its report, its result and its exit status."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import typer

from pipec.api.failures import Failure, failures_of
from pipec.api.history import notes_of, questions_of
from pipec.api.outputs import copy_outputs
from pipec.cli.console import EXIT_CANCELLED, EXIT_FAILED, EXIT_WAITING, Console, Stream, json_text
from pipec.cli.run_flags import OutputFlags
from pipec.filesystem import write_file
from pipec.project import Project
from pipec.render.failures import MOST_FAILURES_SHOWN, failure_lines
from pipec.render.next_steps import advice_lines
from pipec.render.runs import note_lines, summary_line, warning_lines
from pipec.render.text import counted, harmless, path_text
from pipec_grammar.diagnostic import listed
from pipec_model.graph.nodes import Graph
from pipec_runtime.records.hints import command
from pipec_runtime.records.run import Run

MOST_FILES_NAMED = 20
_EXITS = {"completed": 0, "waiting": EXIT_WAITING, "cancelled": EXIT_CANCELLED}


def finish(
    project: Project,
    console: Console,
    graph: Graph,
    run: Run,
    seconds: float,
    output_flags: OutputFlags,
    *,
    paused: bool = False,
) -> NoReturn:
    """Report on the run, deliver its result, and exit as its status says."""
    is_complete = run.status == "completed"
    if not (output_flags.quiet and is_complete):
        report(project, console, graph, run, seconds, paused=paused)
    else:
        console.err.lines(warning_lines(notes_of(project, run.run_id).warnings, console.err.paint))
    if output_flags.output_dir:
        _copy_files(project, console, graph, run, output_flags.output_dir, output_flags)
    if output_flags.output and is_complete:
        write_file(output_flags.output, _result_text(graph, run.outputs, indented=False).encode())
    if console.as_json:
        console.out.json(run)
    elif not output_flags.output:
        console.out.document(_result_text(graph, run.outputs, indented=console.out.is_terminal))
    raise typer.Exit(exit_status(run))


def exit_status(run: Run) -> int:
    return _EXITS.get(run.status, EXIT_FAILED)


def report(
    project: Project, console: Console, graph: Graph, run: Run, seconds: float | None, *, paused: bool = False
) -> None:
    """Show the failures, the summary, and what to type next."""
    counts = Counter(step.status for step in run.steps)
    # A run completes only if every failure was handled, which spares reading them back.
    handled = counts["failed"]
    if run.error or (handled and run.status != "completed"):
        failures, handled = failures_of(project, run.run_id, MOST_FAILURES_SHOWN)
        show_failures(console.err, failures)
    notes = notes_of(project, run.run_id)
    console.err.lines(note_lines(notes.remarks, console.err.paint))
    console.err.lines(warning_lines(notes.warnings, console.err.paint))
    reused = sum(step.reused for step in run.steps)
    console.err.line(summary_line(run, seconds, counts, console.err.paint, handled=handled, reused=reused))
    questions = questions_of(project, run.run_id) if run.status == "waiting" else []
    console.err.lines(advice_lines(run, questions, paused, console.err.paint))


def show_failures(stream: Stream, failures: Sequence[Failure]) -> None:
    if failures:
        stream.line("")
    for failure in failures:
        stream.lines(failure_lines(failure, stream.paint))


def _copy_files(
    project: Project, console: Console, graph: Graph, run: Run, folder: Path, output_flags: OutputFlags
) -> None:
    if run.status != "completed":
        listing = console.err.paint(command("runs", "files", run.run_id), "cyan")
        console.err.line(f"Nothing is copied to {path_text(folder)} until the run completes. Its files: {listing}")
        return
    outputs, published = copy_outputs(project, graph, run, folder, output_flags.prune)
    place = path_text(folder)
    if outputs and not output_flags.quiet:
        are = "is" if outputs == 1 else "are"
        unchanged = f"{counted(outputs, 'output')} {are} in {place} already"
        console.err.line(f"Copied {counted(outputs, 'output')} to {place}" if published.copied else unchanged)
    if published.pruned and not output_flags.quiet:
        console.err.line(harmless(f"Removed from {place}: {_some(published.pruned)}"))
    if published.stale:
        advice = "`--prune` removes such files"
        console.err.warning(f"{place} still holds what this run no longer gives: {_some(published.stale)}. {advice}")
    if published.edited:
        console.err.warning(f"no longer an output, but changed since, so left in {place}: {_some(published.edited)}")


def _some(names: list[str]) -> str:
    return listed(names, most=MOST_FILES_NAMED)


def _result_text(graph: Graph, outputs: dict[str, Any] | None, *, indented: bool) -> str:
    if not outputs:
        return ""
    if len(graph.outputs) == 1:
        ((name, port),) = graph.outputs.items()
        if port.type in ("Text", "Text?"):
            return "" if outputs[name] is None else f"{outputs[name]}\n"
        if graph.unnamed:
            return json_text(outputs[name], indented) + "\n"
    return json_text(outputs, indented) + "\n"
