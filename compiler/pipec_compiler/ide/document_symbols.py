"""What an editor shows of a whole file: its outline, what can be folded, and the ports that it leaves unnamed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from pipec_compiler import ir
from pipec_compiler.ide.symbols import Kind, uses
from pipec_compiler.workspace import Workspace
from pipec_grammar import syntax
from pipec_grammar.errors import ParseError
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import CLOSING, Token, scan
from pipec_model.values.cel.paths import path_of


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
        arrows = {x.span.start: x for x in pipeline.wiring.edges if x.kind == "arrow"} if pipeline.wiring else {}
        for use in uses(pipeline.written.body):
            if use.target and (edge := arrows.get(use.span.start)):
                # No port can follow arguments, an `as` or a loop's variable.
                is_variable = isinstance(pipeline.nodes.get(edge.source), ir.For)
                if not (use.source.port or use.parentheses or use.alias or is_variable):
                    yield use.source.span, edge.port
                if use.target.port is None:
                    yield use.target.span, edge.input


def unnamed_arguments(workspace: Workspace, path: Path) -> Iterator[tuple[Span, str]]:
    """Each argument that is given by position, with its parameter, unless it has that name itself."""
    for pipeline in workspace.module(path).pipelines.values():
        for use in uses(pipeline.written.body):
            member = pipeline.members.get((use.alias or use.source.node).text)
            for argument, name in zip(use.arguments or (), member.parameters if member else (), strict=False):
                if argument.name is None and name not in map(str.lower, path_of(argument.value)[-1:]):
                    yield argument.value.span, name


def folds(source: Source) -> list[tuple[int, int]]:
    """The first and last line of what stands between brackets or in a block string. A closing line stays in view."""
    try:
        tokens = scan(source).tokens
    except ParseError:
        return []
    found: dict[int, int] = {}
    opened: list[Token] = []
    for token in tokens:
        if token.text in CLOSING:
            opened.append(token)
        elif token.kind == "STRING" or (token.text in CLOSING.values() and opened):
            first = (token if token.kind == "STRING" else opened.pop()).span.line
            if (last := source.position(token.span.end)[0] - 1) > first:
                found[first] = last
    return sorted(found.items())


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
            yield Entry("constant", name.text, "let", name.span, span)
        case _:
            keyword = written.kind if isinstance(written, syntax.Loop) else type(written).__name__.lower()
            ports = _fields("parameter", written.parameters)
            if isinstance(written, syntax.Switch):
                ports += tuple(Entry("output", c.name.text, "case", c.name.span, c.span) for c in written.cases)
            elif not isinstance(written, syntax.Loop) and isinstance(written.outputs, tuple):
                ports += _fields("output", written.outputs)
            if isinstance(written, syntax.Pipeline):
                ports += tuple(_statements(written.body))
            yield Entry(_KINDS.get(keyword, "node"), written.name.text, keyword, written.name.span, written.span, ports)


def _statements(body: Iterable[syntax.PipelineStatement]) -> Iterator[Entry]:
    """The statements that make a node. Arrows are left out."""
    for statement in body:
        span = statement.span
        match statement:
            case syntax.Parallel():
                yield from _statements(statement.body)
            case syntax.Use(source=source, alias=alias) if alias or statement.parentheses:
                name = alias or source.node
                yield Entry("node", name.text, f"use {source.node.text}" if alias else "use", name.span, span)
            case syntax.Let(name=name):
                yield Entry("variable", name.text, "let", name.span, span)
            case syntax.For(variable=variable):
                inner, detail = tuple(_statements(statement.body)), f"in {statement.items.span.text_on_one_line}"
                yield Entry("block", f"for {variable.text}", detail, variable.span, span, inner)
            case syntax.If(branches=branches):
                for number, branch in enumerate(branches):
                    keyword = "else" if branch.condition is None else "else if" if number else "if"
                    detail = branch.condition.span.text_on_one_line if branch.condition else ""
                    start = branch.span.source.span(branch.span.start, branch.span.start)
                    yield Entry("block", keyword, detail, start, branch.span, tuple(_statements(branch.body)))


def _fields(kind: Kind, fields: Iterable[syntax.Field]) -> tuple[Entry, ...]:
    return tuple(Entry(kind, each.name.text, each.type.span.text, each.name.span, each.span) for each in fields)


_KINDS: dict[str, Kind] = {"pipeline": "pipeline", "type": "record", "state": "state", "let": "constant"}
