"""`pipec backfill`."""

import time
from typing import Annotated

import typer
from msgspec import Struct

from pipec.api.backfill import periods_of
from pipec.cli import options
from pipec.cli.console import Console, command_console
from pipec.cli.outcome import exit_status, report
from pipec.cli.progress import progress
from pipec.cli.run_flags import RunFlags, with_run_flags
from pipec.project import Project
from pipec.render.text import harmless
from pipec_runtime.triggers.backfill import Tick, run_tick, ticks_to_fill

app = typer.Typer()


class BackfilledTick(Struct):
    """`status` is the run's, `skipped` with a `reason`, or in a dry run `run`."""

    time: str
    trigger: str
    status: str
    run_id: str | None = None
    reason: str | None = None


@app.command()
@with_run_flags
def backfill(
    *,
    file: options.File,
    pipeline: Annotated[str, typer.Argument(metavar="PIPELINE", help="The pipeline that the schedule runs.")],
    start: Annotated[str, typer.Option("--from", metavar="TIME", help="The first time, such as 2026-03-01 or 7d.")],
    end: Annotated[str, typer.Option("--to", metavar="TIME", help="The time before which to stop, or `now`.")],
    line: Annotated[int | None, typer.Option(metavar="N", help="Take only the schedule on this line.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Also run the ticks that have a completed run.")] = False,
    is_dry: Annotated[bool, typer.Option("--dry-run", "-n", help="Only list the ticks that would run.")] = False,
    profile: options.Profile = None,
    flags: RunFlags,
    as_json: options.Json = False,
) -> None:
    """Run a schedule's past ticks in order, without a server."""
    with command_console(as_json) as console:
        project = Project.at(profile=profile)
        console.reserve_output()
        periods, chosen = periods_of(file, pipeline, start, end, line), project.options(**flags)
        if any(each.end > time.time() + 1 for each in periods):
            console.err.line("note: --to is in the future, and a server will not run again the ticks that run now")
        done: list[BackfilledTick] = []
        status = 0
        with project.store() as store:
            for tick in ticks_to_fill(store, periods, again=again):
                if tick.skipped or is_dry:
                    done.append(_shown(console, tick, "skipped" if tick.skipped else "run"))
                    continue
                with progress(project, console, tick.served_trigger.graph, quiet=not console.err.is_terminal) as host:
                    run = run_tick(store, tick, chosen, host)
                done.append(_shown(console, tick, run.status, run.run_id))
                # Later ticks may build on this one, as on a watermark.
                if status := exit_status(run):
                    report(project, console, tick.served_trigger.graph, run, None)
                    console.err.line("The backfill stopped here. Repeat it to go on: it skips what has completed.")
                    break
        if as_json:
            console.out.json({"ticks": done})
        elif not done:
            console.err.line("No tick falls in that time.")
        raise typer.Exit(status)


def _shown(console: Console, tick: Tick, status: str, run_id: str | None = None) -> BackfilledTick:
    filled = BackfilledTick(
        tick.served_trigger.time_text(tick.event.time), tick.served_trigger.trigger.name, status, run_id, tick.skipped
    )
    if not console.as_json:
        console.out.line(harmless(f"{filled.time}  {status:9}  {run_id or tick.skipped or ''}".rstrip()))
    return filled
