"""What `pipec message` and `pipec fire` share."""

from typing import Annotated

import typer

from pipec.api.triggers import Firing
from pipec.cli.console import EXIT_FAILED, Console
from pipec.render.triggers import firing_line
from pipec_runtime.runs.reply import Typed

Data = Annotated[str | None, typer.Option(metavar="JSON", help="What `event.data` holds.")]


def read_data(text: str | None) -> Typed | None:
    return None if text is None else Typed(text)


def report(console: Console, firings: list[Firing]) -> None:
    console.show({"firings": firings}, map(firing_line, firings))
    if any(each.status == "refused" for each in firings):
        raise typer.Exit(EXIT_FAILED)
