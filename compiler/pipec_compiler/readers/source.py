"""Reads a `.pipe` file's tree, whose declarations may come in any order."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.check.incremental import Memory
from pipec_compiler.check.names import Namespace, imported_names
from pipec_grammar import syntax
from pipec_grammar.expression import Name
from pipec_model.graph.nodes import INPUT, OUTPUT
from pipec_model.values.types import GENERIC_TYPES, PLAIN_TYPES, UNKNOWN, Choice, FileType, Record

_Definition = syntax.TypeDeclaration | syntax.Task | syntax.Switch | syntax.Loop | syntax.Pipeline


def read_source(imported: Mapping[str, ir.Module], context: Context, memory: Memory) -> None:
    """`imported` gives the module for each import path that could be loaded.

    A declaration whose name is refused is still checked, but nothing can refer to it.
    """
    module = context.module
    memory.begin(module.tree, imported, context)
    namespace = Namespace("a declaration", context.report, (INPUT, OUTPUT))
    record_names = Namespace("a type", context.report, (*PLAIN_TYPES, *GENERIC_TYPES))

    def bind(name: Name, named: ir.Named | None) -> None:
        is_record = isinstance(named, ir.RecordDeclaration)
        if not namespace.declare(name):
            # A use could mean either declaration, so it is not checked against the first.
            context.doubtful.add(name.text)
        elif not is_record or record_names.declare(name):
            module.names[name.text] = named
        if isinstance(named, ir.RecordDeclaration | None):
            context.types[name.text] = named.type if named and name.text not in context.doubtful else UNKNOWN

    for written in module.tree.declarations:
        if isinstance(written, syntax.Import):
            for name, named in imported_names(written, imported.get(written.path.value), context.report):
                bind(name, named)
        elif isinstance(written, syntax.Broken) and written.keyword != "state":
            for name in written.names:
                bind(name, None)
        elif isinstance(written, _Definition):
            module.declared.append(memory.recall(written, written.name.text) or define(written, module))
            bind(written.name, module.declared[-1])
        else:
            module.written.append(written)
    for pipeline in module.declared:
        if isinstance(pipeline, ir.Pipeline):
            pipeline.body = _body(pipeline.written.connections)
            pipeline.members = dict(_members(pipeline.body, module))


def define(written: _Definition, module: ir.Module) -> Any:
    """The unchecked IR of a declaration."""
    common: Any = {"name": written.name.text, "span": written.name.span, "file": module.file, "doc": written.doc}
    match written:
        case syntax.Record():
            return ir.RecordDeclaration(**common, written=written, type=Record(written.name.text))
        case syntax.ChoiceType(name=name, choices=choices):
            return ir.RecordDeclaration(**common, written=written, type=Choice(name.text, _distinct(choices)))
        case syntax.FileType(name=name, companions=companions):
            return ir.RecordDeclaration(**common, written=written, type=FileType(name.text, _distinct(companions)))
        case syntax.Task():
            return ir.Task(**common, written=written, placement=written.placement.text if written.placement else None)
        case syntax.Switch():
            return ir.Switch(**common, written=written)
        case syntax.Loop():
            return ir.Loop(**common, written=written, kind=written.kind)
        case syntax.Pipeline():
            return ir.Pipeline(**common, written=written)


def _distinct(texts: Iterable[syntax.Text]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.value for each in texts))


def _body(statements: Iterable[syntax.Use | syntax.Parallel]) -> list[ir.Statement]:
    return [_statement(each) for each in statements]


def _statement(written: syntax.Use | syntax.Parallel) -> ir.Statement:
    if isinstance(written, syntax.Parallel):
        return ir.Group(written.span, _body(written.connections))
    if written.target is None:
        return ir.Use(written.span, written.source)
    return ir.Arrow(written.span, written.source, written.target)


def _members(body: list[ir.Statement], module: ir.Module) -> Iterator[tuple[str, ir.Definition]]:
    for statement, _ in ir.walk(body):
        for end in (statement.node,) if isinstance(statement, ir.Use) else (statement.source, statement.target):
            if isinstance(definition := module.names.get(end.node.text), ir.Definition):
                yield end.node.text, definition
