"""Rewrites of the selected connections. Each is tried on a copy of the file, and offered only if that checks."""

from collections import Counter
from pathlib import Path

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.check import paths
from pipec_compiler.edit.connection_text import edited, unwrapping, with_comments
from pipec_compiler.edit.equivalence import can_be_called, keeps_order
from pipec_compiler.edit.extract import Extraction
from pipec_compiler.ide.symbols import uses
from pipec_compiler.workspace import Workspace
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit, Fix, has_errors
from pipec_grammar.format.formatter import format_source
from pipec_grammar.parser.parse import ParseError, parse_file
from pipec_grammar.source import Source, Span
from pipec_model.graph.nodes import INPUT, OUTPUT

Connections = tuple[syntax.Use | syntax.Parallel, ...]


def refactorings(workspace: Workspace, path: Path, start: int, end: int) -> list[Fix]:
    """What can be done with the text between two offsets. Each fix replaces the pipeline with formatted text."""
    for pipeline in workspace.module(path).pipelines.values():
        selected, block = _selection(pipeline.written.connections, start, end)
        # These rewrite arrows, and know nothing of what arguments and blocks read.
        is_plain = pipeline.wiring and pipeline.wiring.has_only_arrows
        if (selected or block) and is_plain and not has_errors(workspace.check(path)):
            site = _Site(workspace, path, pipeline)
            offers = [site.unwrap(block)] if block else [site.wrap(selected)]
            return [fix for fix in (*offers, site.extract(selected)) if fix]
    return []


def _selection(connections: Connections, start: int, end: int) -> tuple[Connections, syntax.Parallel | None]:
    """The neighbours that the selection touches, and the innermost block that holds it. A bare cursor selects none."""
    block: syntax.Parallel | None = None
    while True:
        touched = tuple(each for each in connections if each.span.start < max(end, start + 1) and start < each.span.end)
        match touched:
            case [syntax.Parallel() as inner]:
                block, connections = inner, inner.connections
            case _:
                return touched if start < end else (), block


class _Site(Struct):
    """The pipeline that holds the selection."""

    workspace: Workspace
    path: Path
    pipeline: ir.Pipeline

    def wrap(self, selected: Connections) -> Fix | None:
        span = with_comments(selected[0].span.through(selected[-1].span))
        tried = self._try([Edit(span, f"parallel {{\n{span.text}\n}}")])
        return tried and Fix("Wrap in `parallel`", (tried[0],))

    def unwrap(self, block: syntax.Parallel) -> Fix | None:
        tried = self._try(unwrapping(block))
        return tried and Fix("Unwrap `parallel`", (tried[0],))

    def extract(self, selected: Connections) -> Fix | None:
        """Move all the nodes that are named; failing that, leave those that other connections name too."""
        named, everywhere = _mentions(selected), _mentions(self.pipeline.written.connections)
        only_here = frozenset(name for name in named if named[name] == everywhere[name])
        for moved in dict.fromkeys([frozenset(named), only_here]):
            if moved and can_be_called(self.pipeline, moved):
                extraction = Extraction(self.pipeline, moved, self.workspace.module(self.path).names)
                tried = self._try(extraction.edits, extraction.declarations())
                if tried and keeps_order(self.pipeline, tried[1], extraction.task, extraction.callee):
                    return Fix(f"Extract into pipeline `{extraction.callee}`", (tried[0],))
        return None

    def _try(self, edits: list[Edit], added: str = "") -> tuple[Edit, ir.Module] | None:
        """The edits and the added declarations as one edit, with the file that results, unless it has new faults."""
        span = self._declaration()
        source = span.source
        try:
            text = format_source(Source(source.name, f"{edited(span, edits)}\n\n{added}"))
        except ParseError:
            return None
        edit = Edit(span, text.removesuffix("\n"))
        data = edited(source.span(0, len(source.text)), [edit]).encode()
        file, load = paths.identity(self.path), self.workspace.load
        trial = Workspace(lambda path: data if paths.identity(path) == file else load(path))
        return (edit, trial.module(self.path)) if self._faults(trial) <= self._faults(self.workspace) else None

    def _declaration(self) -> Span:
        name = self.pipeline.span
        span = next(each.span for each in parse_file(name.source).declarations if each.span.end > name.start)
        return name.source.span(span.start, with_comments(span).end)

    def _faults(self, workspace: Workspace) -> Counter[str]:
        return Counter(found.code.id for found in workspace.check(self.path) if found.severity != "info")


def _mentions(connections: Connections) -> Counter[str]:
    names = (end.node.text for use in uses(connections) for end in (use.source, use.target) if end)
    return Counter(name for name in names if name not in (INPUT, OUTPUT))
