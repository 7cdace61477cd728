"""`pipec build`."""

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pipec.api.compiling import compile_file, intermediate_form
from pipec.cli import options
from pipec.cli.console import command_console
from pipec.project import invalid, refusing, replacing
from pipec_model.graph.document import graph_bytes

app = typer.Typer()


class Emit(StrEnum):
    GRAPH = "graph"
    IR = "ir"


@app.command()
def build(
    file: options.File,
    pipeline: options.Pipeline = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", readable=False, help="Write here, not to standard output."),
    ] = None,
    emit: Annotated[Emit, typer.Option(help="One pipeline's graph, or the whole file's IR.")] = Emit.GRAPH,
) -> None:
    """Lower a pipeline to a JSON graph."""
    with command_console() as console:
        if output and os.path.realpath(output) == os.path.realpath(file):
            raise invalid(f"the output would replace {file} itself")
        if emit is Emit.IR:
            if pipeline is not None:
                raise invalid("the IR holds every pipeline of the file, so -p does not go with --emit ir")
            form, diagnostics = intermediate_form(file)
            text = json.dumps(form, ensure_ascii=False, indent=2) + "\n"
        else:
            compiled = compile_file(file, pipeline)
            folder = Path(os.path.realpath(output)).parent if output else Path()
            text, diagnostics = graph_bytes(compiled.graph_in(folder)).decode(), compiled.diagnostics
        console.warnings(diagnostics)
        if output is None:
            console.out.write(text)
        else:
            with refusing(f"write {output}"), replacing(output) as draft:
                draft.write_text(text, encoding="utf-8")
