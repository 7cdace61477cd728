"""From files to diagnostics and graphs. The compiler is imported only when no result was kept."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from pipec.api.diagnostics import Diagnostic, GraphInvalid, published, published_by_path
from pipec.api.kept_results import Load, kept_or_made
from pipec.filesystem import Loader, files_under, invalid, is_graph_file, refusing, refusing_faults
from pipec_compiler.check.paths import identity
from pipec_grammar import diagnostic as compiler
from pipec_grammar.diagnostic import has_errors, listed

if TYPE_CHECKING:
    from pipec_compiler.workspace import Workspace
    from pipec_model.graph.nodes import Graph

AnyPath = str | os.PathLike[str]
DEFAULT_PIPELINE = "Main"
_DATA_NAME = "<graph>"


class Compiled(msgspec.Struct):
    """A valid graph, the absolute folder of its code, the file that it came from, and its warnings and infos."""

    graph: Graph
    folder: Path
    file: Path | None
    diagnostics: list[compiler.Diagnostic]

    def graph_in(self, folder: Path) -> Graph:
        """The graph as it must read in a file in `folder`."""
        return msgspec.structs.replace(self.graph, folder=os.path.relpath(self.folder, os.path.realpath(folder)))

    def modules(self) -> list[Path]:
        """The project's Python modules that the graph's steps import, directly or not."""
        from pipec_model.graph.nodes import StageNode, all_nodes
        from pipec_model.graph.stages import PYTHON
        from pipec_runtime.cache.code import Code

        code = Code(str(self.folder))
        in_python = (node for node in all_nodes(self.graph) if isinstance(node, StageNode) and node.stage == PYTHON)
        return sorted({file for node in in_python for file in code.needs(node)[0]})


@refusing_faults()
def check(path: AnyPath | Mapping[str, Any]) -> list[Diagnostic]:
    """The diagnostics of a `.pipe` file, a JSON graph, or all of those below a folder. None of their code runs.

    A dict is checked as a graph, and each diagnostic has its `path` in that. Raises `PipecError` if a file cannot be
    read, or the dict is not JSON data.
    """
    if isinstance(path, Mapping):
        return published_by_path(check_graph(_DATA_NAME, _as_json(path))[1])
    return [published(found) for found in check_files(find_files([Path(path)]), Loader())]


@refusing_faults()
def build(path: AnyPath, *, pipeline: str | None = None) -> dict[str, Any]:
    """The JSON graph of a file's pipeline: the one named, the only one, or `Main`.

    The graph's `folder` is relative to the current folder. Raises `PipecError`, with the code `graph_invalid` and
    `diagnostics` if the file has errors.
    """
    from pipec_model.graph.document import graph_bytes

    return msgspec.json.decode(graph_bytes(compile_file(Path(path), pipeline).graph_in(Path())), type=dict[str, Any])


def find_files(paths: Iterable[Path]) -> list[Path]:
    """The paths, with the sources and graphs below each folder in the place of that folder."""
    files = []
    for path in paths:
        with refusing(f"search {path}"):
            files += files_under(path) if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def check_files(files: Iterable[Path], load: Loader) -> list[compiler.Diagnostic]:
    """The diagnostics of sources and graphs, each once however many of the files lead to it."""
    files = list(files)
    return kept_or_made(("check", *map(str, files)), load, lambda load: (None, check_afresh(files, load)))[1]


def check_afresh(files: Iterable[Path], load: Load) -> list[compiler.Diagnostic]:
    from pipec_compiler.workspace import Workspace

    workspace, real_path = Workspace(load), cache(lambda name: identity(Path(name)))
    unique: dict[object, compiler.Diagnostic] = {}
    for path in files:
        data = read_file(path, load)
        for found in check_graph(str(path), data, load)[1] if is_graph_file(path) else workspace.check(path):
            span = found.span
            unique.setdefault((real_path(span.source.name), span.start, span.end, found.code, found.message), found)
    return list(unique.values())


def compile_file(path: Path, pipeline: str | None = None, load: Loader | None = None) -> Compiled:
    """Lower a source's pipeline, or validate a graph's file."""
    from pipec_model.graph.nodes import Graph

    def make(load: Load) -> tuple[bytes, list[compiler.Diagnostic]]:
        # As JSON: msgspec knows a default by its identity, so a pickled graph would be written with them all.
        graph, found = compile_afresh(path, pipeline, load)
        return msgspec.json.encode(graph), found

    data, found = kept_or_made(("compile", str(path), pipeline), load or Loader(), make)
    graph = msgspec.json.decode(data, type=Graph)
    base = path.resolve().parent if is_graph_file(path) else Path()
    return Compiled(graph, Path(os.path.realpath(base / graph.folder)), path.absolute(), found)


def compile_afresh(path: Path, pipeline: str | None, load: Load) -> tuple[Graph, list[compiler.Diagnostic]]:
    if is_graph_file(path):
        return _valid_graph(read_file(path, load), path, pipeline, load)
    workspace, _ = checked_workspace(path, load)
    name = choose_pipeline(path, list(workspace.module(path).pipelines), pipeline)
    compiled = compile_pipeline(workspace, path, name)
    return compiled.graph, compiled.diagnostics


def compile_pipeline(workspace: Workspace, path: Path, name: str) -> Compiled:
    from pipec_compiler.lower import lower

    folder = identity(path.parent)
    graph, found = lower(workspace, path, name, os.path.relpath(folder))
    if graph is None:
        raise GraphInvalid.of(found)
    triggers = [trigger for trigger, _ in workspace.module(path).triggers if trigger.pipeline == name]
    return Compiled(
        msgspec.structs.replace(graph, triggers=triggers), Path(graph.folder).resolve(), path.absolute(), found
    )


def compile_data(graph: Mapping[str, Any], pipeline: str | None = None) -> Compiled:
    """Validate a graph that is given as data."""
    valid, found = _valid_graph(_as_json(graph), None, pipeline, Loader())
    return Compiled(valid, Path(os.path.realpath(valid.folder)), None, found)


def _as_json(graph: Mapping[str, Any]) -> bytes:
    try:
        return msgspec.json.format(msgspec.json.encode(dict(graph)))
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid(f"the graph is not JSON data: {error}") from None


def intermediate_form(path: Path, load: Loader) -> tuple[dict[str, Any], list[compiler.Diagnostic]]:
    """The IR of a whole source as JSON data, with its warnings and infos."""
    from pipec_compiler.lower.ir_json import ir_json

    if is_graph_file(path):
        raise invalid(f"{path} is a graph, and only a source has an IR")
    workspace, found = checked_workspace(path, load)
    return ir_json(workspace.module(path)), found


def checked_workspace(path: Path, load: Load | None = None) -> tuple[Workspace, list[compiler.Diagnostic]]:
    from pipec_compiler.workspace import Workspace

    load = load or Loader()
    read_file(path, load)
    workspace = Workspace(load)
    found = workspace.check(path)
    if has_errors(found):
        raise GraphInvalid.of(found)
    return workspace, found


def read_file(path: Path, load: Load) -> bytes:
    with refusing(f"read {path}"):
        return load(path)


def check_graph(name: str, data: bytes, load: Load = Path.read_bytes) -> tuple[Graph | None, list[compiler.Diagnostic]]:
    from pipec_compiler.workspace import validate_graph
    from pipec_grammar.parser.parse import ParseError, decode

    try:
        return validate_graph(decode(name, data), load)
    except ParseError as error:
        return None, [error.diagnostic]


def _valid_graph(
    data: bytes, path: Path | None, pipeline: str | None, load: Load
) -> tuple[Graph, list[compiler.Diagnostic]]:
    name = str(path or _DATA_NAME)
    graph, found = check_graph(name, data, load)
    if graph is None or has_errors(found):
        raise GraphInvalid.of(found, in_data=path is None)
    choose_pipeline(name, [graph.name], pipeline)
    return graph, found


def choose_pipeline(file: Path | str, names: Sequence[str], wanted: str | None) -> str:
    if not names:
        raise invalid(f"{file} has no pipeline; add one, as in `pipeline Main {{ use MyTask }}`")
    if wanted is None:
        if len(names) > 1 and DEFAULT_PIPELINE not in names:
            raise invalid(f"{file} has several pipelines and no `Main`; choose {listed(names, 'or')} with -p")
        return names[0] if len(names) == 1 else DEFAULT_PIPELINE
    if wanted not in names:
        raise invalid(f"{file} has no pipeline `{wanted}`; it has {listed(names)}")
    return wanted
