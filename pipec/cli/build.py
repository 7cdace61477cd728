"""`pipec build`."""

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from pipec.api.compile import Compiled, compile_file, intermediate_form
from pipec.api.watch import RecordingLoader
from pipec.cli import options
from pipec.cli.console import EXIT_FAILED, command_console
from pipec.filesystem import DASH, UNNAMED, invalid, is_graph_file, read_piped, refuse_replacing, refusing, write_file
from pipec.render.depfile import depfile_text
from pipec.render.text import harmless
from pipec_grammar.diagnostic import Diagnostic
from pipec_model.graph.document import graph_bytes

app = typer.Typer()


class Emit(StrEnum):
    GRAPH = "graph"
    IR = "ir"
    PLAN = "plan"


@app.command()
def build(
    file: options.FileOrDash,
    pipeline: options.Pipeline = None,
    output: options.Output = None,
    emit: Annotated[Emit, typer.Option(help="A pipeline's graph or placement plan, or the file's IR.")] = Emit.GRAPH,
    executor: Annotated[
        str | None, typer.Option(metavar="threads|processes|dask", help="The executor that the plan is for.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and fail if -o is stale or missing.")] = False,
    depfile: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="Also write the files that it needs, as rules for make."),
    ] = None,
    stdin_filename: options.StdinFilename = UNNAMED,
) -> None:
    """Lower a pipeline to a JSON graph."""
    with command_console() as console:
        if output is None and (check or depfile):
            raise invalid(f"{'--check' if check else '--depfile'} is about an output file, so it needs -o")
        if check and depfile:
            raise invalid("--check writes nothing, so it does not go with --depfile")
        if executor is not None and emit is not Emit.PLAN:
            raise invalid("a graph runs on any executor, so --executor goes only with --emit plan")
        file, piped = read_piped(stdin_filename) if file == DASH else (file, {})
        load = RecordingLoader(piped)
        if emit is Emit.IR:
            text, diagnostics = _ir_text(file, pipeline, load)
        else:
            compiled = compile_file(file, pipeline, load)
            text = _plan_text(compiled, executor) if emit is Emit.PLAN else _graph_text(compiled, output)
            diagnostics = compiled.diagnostics
            for module in compiled.modules() if depfile else ():
                load.record(module)
        console.warnings(diagnostics)
        if output is None:
            console.out.document(text)
        elif not check:
            refuse_replacing([depfile, output], load.stamps)
            on_disk = [path for path in load.stamps if path not in piped]
            # The rules come first: an output without them would look up to date for ever.
            if depfile:
                write_file(depfile, depfile_text(output, on_disk).encode(errors="surrogateescape"))
            write_file(output, text.encode(errors="surrogateescape"))
            if emit is Emit.GRAPH and not is_graph_file(output) and output.is_file():
                console.err.line(harmless(f"note: to check or run {output}, give it a name that ends in .json"))
        elif fault := _staleness(output, text):
            console.err.line(harmless(f"{output} is {fault}; build it again without --check."))
            raise typer.Exit(EXIT_FAILED)


def _ir_text(file: Path, pipeline: str | None, load: RecordingLoader) -> tuple[str, list[Diagnostic]]:
    if pipeline is not None:
        raise invalid("the IR holds every pipeline of the file, so -p does not go with --emit ir")
    form, diagnostics = intermediate_form(file, load)
    return json.dumps(form, ensure_ascii=False, indent=2) + "\n", diagnostics


def _plan_text(compiled: Compiled, executor: str | None) -> str:
    from pipec.api.placement import plan_for
    from pipec.project import Project

    return msgspec.json.format(msgspec.json.encode(plan_for(Project.at(), compiled.graph, executor))).decode() + "\n"


def _graph_text(compiled: Compiled, output: Path | None) -> str:
    folder = Path(os.path.realpath(output)).parent if output else Path()
    return graph_bytes(compiled.graph_in(folder)).decode()


def _staleness(output: Path, text: str) -> str | None:
    with refusing(f"read {output}"):
        if not output.exists():
            return "missing"
        return None if output.read_text(encoding="utf-8-sig", errors="replace") == text else "out of date"
