"""`pipec graph`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pipec.api.pictures import drawable_file
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.filesystem import invalid, refuse_replacing
from pipec.render.pictures.build import picture_of
from pipec.render.pictures.dot import as_dot
from pipec.render.pictures.mermaid import as_mermaid
from pipec.render.pictures.pages import as_html
from pipec.render.pictures.plain_text import as_list
from pipec.render.pictures.svg import as_svg

app = typer.Typer()


class Format(StrEnum):
    LIST = "list"
    DOT = "dot"
    MERMAID = "mermaid"
    SVG = "svg"
    HTML = "html"


_WRITERS = {"list": as_list, "dot": as_dot, "mermaid": as_mermaid, "svg": as_svg, "html": as_html}
_BY_SUFFIX = {".dot": Format.DOT, ".gv": Format.DOT, ".mmd": Format.MERMAID, ".svg": Format.SVG, ".html": Format.HTML}


@app.command()
def graph(
    file: options.File,
    pipeline: options.Pipeline = None,
    output: options.Output = None,
    format: Annotated[Format | None, typer.Option(help="By default that of -o's suffix, or list.")] = None,
) -> None:
    """Draw a pipeline, or list it in running order."""
    with command_console() as console:
        refuse_replacing([output], [file])
        drawable = drawable_file(file, pipeline)
        console.warnings(drawable.diagnostics)
        console.result(_WRITERS[format or _format_of(output)](picture_of(drawable)), output)


def _format_of(output: Path | None) -> Format:
    suffix = output.suffix.lower() if output else ""
    if suffix not in ("", ".txt", *_BY_SUFFIX):
        raise invalid(f"no format goes with `{suffix}`; use one of {', '.join(_BY_SUFFIX)}, or give --format")
    return _BY_SUFFIX.get(suffix, Format.LIST)
