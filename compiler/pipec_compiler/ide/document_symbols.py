"""What an editor shows of a whole file: its outline, and the ports that its connections omit."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from pipec_compiler.ide.symbols import Kind, uses
from pipec_compiler.workspace import Workspace
from pipec_grammar import syntax
from pipec_grammar.source import Span


class Entry(Struct, frozen=True):
    kind: Kind
    name: str
    detail: str
    name_span: Span
    span: Span
    children: "tuple[Entry, ...]" = ()


def outline(workspace: Workspace, path: Path) -> list[Entry]:
    return [entry for written in workspace.module(path).tree.declarations for entry in _entries(written)]


def omitted_ports(workspace: Workspace, path: Path) -> Iterator[tuple[Span, str]]:
    """Each end that names no port, with the port that it has been given."""
    for pipeline in workspace.module(path).pipelines.values():
        edges = {edge.span.start: edge for edge in pipeline.wiring.edges} if pipeline.wiring else {}
        for use in uses(pipeline.written.connections):
            if use.target and (edge := edges.get(use.span.start)):
                ends = ((use.source, edge.port), (use.target, edge.input))
                yield from ((end.span, port) for end, port in ends if end.port is None)


def _entries(written: syntax.Declaration) -> Iterator[Entry]:
    kind: Kind
    match written:
        case syntax.Import():
            return
        case syntax.Broken(span, keyword, names):
            kind = _KINDS.get(keyword, "node")
            yield from (Entry(kind, name.text, keyword, name.span, span) for name in names if keyword != "import")
        case syntax.Test(span, title):
            yield Entry("function", title.value.strip() or "test", "test", title.span, span)
        case syntax.Trigger(span, event, _, pipeline):
            yield Entry("function", f"on {event} run {pipeline.text}", "trigger", pipeline.span, span)
        case syntax.State(span, name, declared):
            yield Entry("state", name.text, declared.span.text, name.span, span)
        case syntax.Record(span, name, fields):
            yield Entry("record", name.text, "type", name.span, span, _fields("field", fields))
        case syntax.ChoiceType(span, name) | syntax.FileType(span, name):
            yield Entry("record", name.text, "type", name.span, span)
        case syntax.Let(span, name):
            yield Entry("state", name.text, "let", name.span, span)
        case _:
            keyword = written.kind if isinstance(written, syntax.Loop) else type(written).__name__.lower()
            ports = _fields("parameter", written.parameters)
            if isinstance(written, syntax.Switch):
                ports += tuple(Entry("output", c.name.text, "case", c.name.span, c.span) for c in written.cases)
            elif not isinstance(written, syntax.Loop) and isinstance(written.outputs, tuple):
                ports += _fields("output", written.outputs)
            yield Entry(_KINDS.get(keyword, "node"), written.name.text, keyword, written.name.span, written.span, ports)


def _fields(kind: Kind, fields: Iterable[syntax.Field]) -> tuple[Entry, ...]:
    return tuple(Entry(kind, each.name.text, each.type.span.text, each.name.span, each.span) for each in fields)


_KINDS: dict[str, Kind] = {"pipeline": "pipeline", "type": "record", "state": "state"}
