"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pipec.cli import suggestions


def output_option(help: str, *, dir_okay: bool = True) -> Any:
    """`-o FILE`, where `-` stands for standard output."""
    return typer.Option(
        "--output", "-o", metavar="FILE", readable=False, dir_okay=dir_okay, callback=_file_unless_dash, help=help
    )


def _file_unless_dash(path: Path | None) -> Path | None:
    return None if path == Path("-") else path


File = Annotated[Path, typer.Argument(metavar="FILE", readable=False, help="A .pipe source or a JSON graph.")]
FileOrDash = Annotated[
    Path,
    typer.Argument(metavar="FILE", readable=False, help="A .pipe source or a JSON graph, or - for standard input."),
]
Archive = Annotated[Path, typer.Argument(metavar="ZIP", readable=False, help="An archive from `pipec export`.")]
Pipeline = Annotated[
    str | None,
    typer.Option(
        "--pipeline",
        "-p",
        metavar="NAME",
        autocompletion=suggestions.pipelines,
        help="The pipeline. By default the only one, or Main.",
    ),
]
Output = Annotated[Path | None, output_option("Write here, not to standard output.")]
StdinFilename = Annotated[str, typer.Option(metavar="PATH", help="The file that standard input stands for.")]
Profile = Annotated[
    str | None, typer.Option(metavar="NAME", help="Lay this profile of pipec.toml over the settings (PIPEC_PROFILE).")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result, or the refusal, as JSON.")]
RunId = Annotated[
    str, typer.Argument(metavar="RUN", autocompletion=suggestions.runs, help="A run's id, or `last` for the newest.")
]
AnyRun = Annotated[
    str | None,
    typer.Argument(
        metavar="RUN", autocompletion=suggestions.runs, help="Only this run: an id, or `last` for the newest."
    ),
]
RunsOf = Annotated[
    str | None,
    typer.Option("--pipeline", "-p", metavar="NAME", help="Only this pipeline's runs; `last` is its newest."),
]
StepId = Annotated[str | None, typer.Argument(metavar="STEP", help="Only this step and those inside it.")]
Confirmed = Annotated[
    bool, typer.Option("--confirm-non-idempotent", help="Repeat steps that were cut off, and may have had an effect.")
]
