"""`pipec runs keep`, `clear` and `space`."""

from typing import Annotated

import typer
from msgspec.structs import asdict

from pipec.api import cleanup
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.filesystem import invalid
from pipec.project import Project
from pipec.render.cleanup import clearance_lines, trimmed_line, uploads_line, usage_lines
from pipec_runtime.runs.cleanup import Clearance

commands = typer.Typer()


@commands.command()
def keep(
    run: options.RunId = "last",
    undo: Annotated[bool, typer.Option("--undo", help="Let the run be cleared again.")] = False,
    pipeline: options.RunsOf = None,
    as_json: options.Json = False,
) -> None:
    """Protect a run from being cleared."""
    with command_console(as_json) as console:
        run_id = cleanup.keep_run(Project.at(), run, pipeline, not undo)
        outcome = "no longer kept" if undo else "kept"
        console.show({"run_id": run_id, "kept": not undo}, [f"The run {run_id} is {outcome}."])


@commands.command()
def clear(
    run: options.AnyRun = None,
    pipeline: options.RunsOf = None,
    everything: Annotated[bool, typer.Option("--all", help="Clear the runs of every pipeline.")] = False,
    cache: Annotated[bool, typer.Option("--cache", help="Clear the cache.")] = False,
    uploads: Annotated[bool, typer.Option("--uploads", help="Clear the uploads that nothing needs.")] = False,
    unused_for: Annotated[
        str | None, typer.Option(metavar="DURATION", help="With --cache: only results unused for so long, such as 30d.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Delete runs with their logs and files. Kept, running and waiting runs stay."""
    with command_console(as_json) as console:
        project = Project.at()
        some = run is not None or pipeline is not None
        if some == (everything or cache or uploads):
            raise invalid(
                "say what to clear: either a RUN or `-p PIPELINE`, or else any of `--all`, `--cache`, `--uploads`"
            )
        if unused_for is not None and (everything or uploads or not cache):
            raise invalid("`--unused-for` goes with `--cache` alone")
        trimmed = cleanup.clear_cache(project, unused_for) if cache else None
        clearance = cleanup.clear_runs(project, run, pipeline) if some or everything else None
        removed = cleanup.clear_uploads(project) if uploads else None
        if as_json:
            console.out.json(asdict(clearance or Clearance()) | {"cache": trimmed, "uploads": removed})
            return
        if clearance:
            console.out.lines(clearance_lines(clearance))
        if trimmed:
            console.out.line(trimmed_line(trimmed))
        if removed:
            console.out.line(uploads_line(removed))


@commands.command()
def space(run: options.AnyRun = None, pipeline: options.RunsOf = None, as_json: options.Json = False) -> None:
    """Show the disk space that runs, the cache, uploads and the database take."""
    with command_console(as_json) as console:
        usage = cleanup.space(Project.at(), run, pipeline)
        console.show(usage, usage_lines(usage, pipeline is not None, console.out.paint))
