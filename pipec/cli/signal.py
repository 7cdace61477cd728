"""`pipec signal`."""

from typing import Annotated

import typer

from pipec.api.history import id_and_graph
from pipec.api.replies import follow_signal, leave_signal
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.cli.outcome import report
from pipec.cli.progress import progress
from pipec.project import Project
from pipec.render.text import harmless
from pipec_runtime.records.hints import signal_command
from pipec_runtime.runs.reply import Typed

app = typer.Typer()


@app.command()
def signal(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name that a `wait` gives.")],
    key: Annotated[str | None, typer.Option(metavar="K", help="The key of the `wait`, as text.")] = None,
    data: Annotated[str | None, typer.Option(metavar="JSON", help="What the `wait` gives as its result.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="If nobody waits yet, keep it for the next who does.")] = False,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Only a wait of this run takes it.")] = None,
    step: Annotated[str | None, typer.Option("--step", metavar="STEP", help="Only this step of that run does.")] = None,
    as_json: options.Json = False,
) -> None:
    """Wake the longest waiter for a signal, and carry its run on."""
    with command_console(as_json) as console:
        project = Project.at()
        console.reserve_output()
        sent = leave_signal(project, name, key, None if data is None else Typed(data), keep, run, step)
        if sent.run_id is None:
            delivery = follow_signal(project, sent)
            keeping = signal_command(name, key, *(() if data is None else ("--data", data)), "--keep")
            outcome = "the next waiter will take it" if keep else f"it was dropped. To keep it for later: {keeping}"
        else:
            _, graph = id_and_graph(project, sent.run_id)
            with progress(project, console, graph, prompts=False) as host:
                delivery = follow_signal(project, sent, host)
            assert delivery.run is not None
            report(project, console, graph, delivery.run, None)
            if delivery.problem:
                console.err.line(f"{console.err.paint('note', 'yellow')}: {harmless(delivery.problem)}")
            outcome = f"to `{sent.step}` of the run {sent.run_id}, which is now {delivery.run.status}"
        console.show(delivery, [harmless(f"{delivery.status}: {outcome}")])
