"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(metavar="FILE", readable=False, help="A .pipe source or a JSON graph.")]
Pipeline = Annotated[
    str | None,
    typer.Option("--pipeline", "-p", metavar="NAME", help="The pipeline. By default the only one, or Main."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result, or the refusal, as JSON.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or `last` for the newest.")]
StepId = Annotated[str | None, typer.Argument(metavar="STEP", help="Only this step and those inside it.")]
