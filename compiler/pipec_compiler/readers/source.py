"""Reads a `.pipe` file's tree, whose declarations may come in any order."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.check.incremental import CheckedDefinitions
from pipec_compiler.check.names import Namespace, imported_names
from pipec_grammar import syntax
from pipec_grammar.expression import Expression, Name
from pipec_model.graph.nodes import CONCURRENCY, INPUT, ITEM, ITEMS, KEY, OTHERWISE, OUTPUT, VALUE
from pipec_model.values.types import GENERIC_TYPES, PLAIN_TYPES, UNKNOWN, Choice, FileType, Record

_Definition = syntax.TypeDeclaration | syntax.Let | syntax.Task | syntax.Switch | syntax.Loop | syntax.Pipeline
_CASES = {0: "then", 1: "else_if"}


def read_source(imported: Mapping[str, ir.Module], context: Context, checked_before: CheckedDefinitions) -> None:
    """`imported` gives the module for each import path that could be loaded.

    A declaration whose name is refused is still checked, but nothing can refer to it.
    """
    module = context.module
    checked_before.begin(module.tree, imported, context)
    namespace = Namespace("a declaration", context.report, (INPUT, OUTPUT))
    record_names = Namespace("a type", context.report, (*PLAIN_TYPES, *GENERIC_TYPES))

    def bind(name: Name, named: ir.Named | None) -> None:
        is_record = isinstance(named, ir.RecordDeclaration)
        if not namespace.declare(name):
            # A use could mean either declaration, so it is not checked against the first.
            context.doubtful.add(name.text)
        elif not is_record or record_names.declare(name):
            module.names[name.text] = named
        if named is None or isinstance(named, ir.RecordDeclaration):
            context.types[name.text] = named.type if named and name.text not in context.doubtful else UNKNOWN
        if named is None or (name.text in context.doubtful and name.text in context.constants[""]):
            # It may be a constant, so an expression that reads it is not blamed.
            context.constants[""][name.text] = define(syntax.Let(name.span, name, name), module)
        elif isinstance(named, ir.Constant) and module.names.get(name.text) is named:
            context.constants[""][name.text] = named

    for written in module.tree.declarations:
        if isinstance(written, syntax.Import):
            for name, named in imported_names(written, imported.get(written.path.value), context.report):
                bind(name, named)
        elif isinstance(written, syntax.Broken) and written.keyword != "state":
            for name in written.names:
                bind(name, None)
        elif isinstance(written, _Definition):
            module.declared.append(checked_before.recall(written, written.name.text) or define(written, module))
            bind(written.name, module.declared[-1])
        else:
            module.written.append(written)
    for pipeline in module.declared:
        if isinstance(pipeline, ir.Pipeline):
            pipeline.body = _body(pipeline.written.body)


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
        case syntax.Let():
            return ir.Constant(**common, written=written)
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


def _body(statements: Iterable[syntax.PipelineStatement]) -> list[ir.Statement]:
    body: list[ir.Statement] = []
    for written in statements:
        body += _use(written) if isinstance(written, syntax.Use) else _statements(written)
    return body


def _statements(written: syntax.PipelineStatement) -> Iterator[ir.Statement]:
    span = written.span
    match written:
        case syntax.Parallel():
            yield ir.Group(span, _body(written.body))
        case syntax.Let():
            yield ir.Let(span=span, name=written.name, bindings=_bindings({VALUE: written.value}), doc=written.doc)
        case syntax.Return():
            yield ir.Return(span, written.value)
        case syntax.For():
            loop = ir.For(span=span, name=written.alias or written.variable, variable=written.variable, doc=written.doc)
            loop.bindings = _bindings({ITEMS: written.items, KEY: written.key, CONCURRENCY: written.concurrency})
            loop.is_named, loop.blocks = bool(written.alias), [ir.Block(loop, ITEM, _body(written.body))]
            yield ir.Group(span, [loop]) if written.parallel else loop
        case syntax.If():
            yield _if(written)


def _use(written: syntax.Use) -> Iterator[ir.Statement]:
    """`use T(a) -> B` is a use and an arrow."""
    span, source, is_declaring = written.span, written.source, written.arguments is not None or bool(written.alias)
    name = written.alias or source.node
    if is_declaring or written.target is None:
        yield ir.Use(
            span=span,
            name=name,
            bindings=[ir.Binding(each.name, each.value) for each in written.arguments or ()],
            definition=written.alias and source.node,
            has_arguments=written.arguments is not None,
            port=source.port,
        )
    if written.target:
        yield ir.Arrow(
            span, syntax.End(name.span, name, None) if is_declaring else source, written.target, is_declaring
        )


def _if(written: syntax.If) -> ir.If:
    switch = ir.If(span=written.span, name=Name(written.span.first_token, "if"), is_named=False, doc=written.doc)
    for number, branch in enumerate(written.branches):
        case = OTHERWISE if branch.condition is None else _CASES.get(number, f"else_if_{number}")
        switch.bindings += _bindings({case: branch.condition})
        switch.blocks.append(ir.Block(switch, case, _body(branch.body)))
    if switch.blocks[-1].port != OTHERWISE:
        switch.blocks.append(ir.Block(switch, OTHERWISE))
    return switch


def _bindings(values: Mapping[str, Expression | None]) -> list[ir.Binding]:
    return [ir.Binding(Name(value.span, input), value) for input, value in values.items() if value]
