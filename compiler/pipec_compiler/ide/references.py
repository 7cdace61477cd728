"""Every place in a module that depends on a name, with what the name stands for."""

import re
from collections.abc import Iterable, Iterator

from pipec_compiler import ir
from pipec_compiler.ide import symbols
from pipec_compiler.ide.action_references import in_action, in_arguments
from pipec_compiler.ide.expression_references import in_expression, in_result
from pipec_compiler.ide.scopes import Names, Scopes
from pipec_compiler.ide.symbols import Mention, Symbol, uses
from pipec_compiler.ide.test_references import in_expectation, in_mock
from pipec_compiler.ir.members import boundary, wiring_node
from pipec_grammar import syntax
from pipec_grammar.expression import Name
from pipec_model.graph.nodes import INPUT, OUTPUT
from pipec_model.values.types import PLAIN_TYPES, Record

_Ported = syntax.Task | syntax.Switch | syntax.Loop | syntax.Pipeline


def mentions(module: ir.Module, declarations: Iterable[syntax.Declaration] | None = None) -> Iterator[Mention]:
    """Those of some of a module's declarations, or of all. Some may lie in the templates that these name."""
    finder = _Finder(module)
    for declaration in module.tree.declarations if declarations is None else declarations:
        yield from finder.in_declaration(declaration)


def port_symbol(module: ir.Module, pipeline: ir.Pipeline, name: str, port: str, *, entering: bool) -> Symbol | None:
    """A port of the node that a pipeline calls `name`."""
    if name in (INPUT, OUTPUT):
        node = boundary(pipeline)[name == OUTPUT]
        declared = symbols.parameters(pipeline) if name == INPUT else symbols.named_outputs(pipeline)
    elif isinstance(member := module.names.get(name), ir.Definition):
        node = wiring_node(name, member, module.file)
        declared = symbols.parameters(member) if entering else symbols.named_outputs(member)
    else:
        return None
    if not (node.has_target_port(port) if entering else node.has_source_port(port)):
        return None
    return declared.get(port) or symbols.built_in_port(port, node.takes(port) if entering else node.gives(port))


class _Finder:
    def __init__(self, module: ir.Module) -> None:
        self.module = module
        self.scopes = Scopes(module)
        self._declared: Names = {}

    def in_declaration(self, written: syntax.Declaration) -> Iterator[Mention]:
        match written:
            case syntax.Import():
                for each in written.names:
                    for name in filter(None, (each.name, each.alias)):
                        yield from self._named(name, (each.alias or each.name).text)
            case syntax.Record():
                yield from self._named(written.name)
                record = self.module.names.get(written.name.text)
                members = self.scopes.members(record.type if isinstance(record, ir.RecordDeclaration) else None)
                yield from self._fields(written.fields, members, {})
            case syntax.ChoiceType() | syntax.FileType():
                yield from self._named(written.name)
            case syntax.State():
                yield from _among(written.name, self.scopes.state)
                yield from self._type(written.type)
                yield from in_expression(written.initial, {}, self.scopes)
            case syntax.Trigger() | syntax.Test():
                yield from self._run(written)
            case syntax.Broken():
                source = written.span.source
                for word in re.compile(r"\w+").finditer(source.text, written.span.start, written.span.end):
                    yield from self._named(Name(source.span(*word.span()), word[0]))
            case _:
                made = self.module.names.get(written.name.text)
                if isinstance(made, ir.Ported) and made.span == written.name.span:
                    yield from self._ported(written, made)

    def _named(self, name: Name, local_name: str = "") -> Iterator[Mention]:
        local_name = local_name or name.text
        if named := self.module.names.get(local_name):
            if local_name not in self._declared:
                self._declared[local_name] = symbols.declared(named)
            yield Mention(name.span, self._declared[local_name])

    def _type(self, written: syntax.TypeName | None) -> Iterator[Mention]:
        while written:
            if isinstance(plain := PLAIN_TYPES.get(written.name.text), Record):
                fields = ", ".join(each.signature for each in self.scopes.members(plain).values())
                yield Mention(written.name.span, Symbol("type", plain.name, f"type {plain.name} {{ {fields} }}"))
            elif isinstance(self.module.names.get(written.name.text), ir.RecordDeclaration):
                yield from self._named(written.name)
            written = written.argument

    def _fields(self, fields: Iterable[syntax.Field], declared: Names, seen: Names) -> Iterator[Mention]:
        for field in fields:
            yield from _among(field.name, declared)
            yield from self._type(field.type)
            yield from in_expression(field.default, seen, self.scopes)

    def _ported(self, written: _Ported, made: ir.Ported) -> Iterator[Mention]:
        names, outputs = self.scopes.of_node(made), symbols.named_outputs(made)
        yield from self._named(written.name)
        yield from self._fields(written.parameters, names, self.scopes.everywhere)
        if isinstance(written, syntax.Switch):
            for case in written.cases:
                yield from _among(case.name, outputs)
                yield from in_expression(case.condition, names, self.scopes)
            return
        result = written.result if isinstance(written, syntax.Loop) else written.outputs
        yield from self._fields(result, outputs, names) if isinstance(result, tuple) else self._type(result)
        if isinstance(written, syntax.Pipeline):
            assert isinstance(made, ir.Pipeline)
            yield from self._connections(made)
            return
        for statement in written.statements:
            yield from self._statement(statement, names)
            if isinstance(statement, syntax.Valued) and statement.keyword.text == "return":
                yield from in_result(statement.value, outputs)
            elif isinstance(made, ir.Task):
                yield from in_action(statement, made, self.scopes)

    def _statement(self, statement: syntax.Statement, names: Names) -> Iterator[Mention]:
        if isinstance(statement, syntax.Invoke) and statement.keyword.text == "call":
            yield from self._named(statement.name)
        if isinstance(statement, syntax.Assign) and statement.namespace.text == "state":
            yield from _among(statement.name, self.scopes.members(names["state"].type))
        if isinstance(statement, syntax.Valued | syntax.Send | syntax.Assign | syntax.Limit):
            yield from in_expression(statement.value, names, self.scopes)
        elif isinstance(statement, syntax.Needs):
            for entry in statement.entries:
                yield from in_expression(entry.value, names, self.scopes)
        elif isinstance(statement, syntax.Signal):
            yield from in_expression(statement.key, names, self.scopes)
            yield from in_expression(statement.data, names, self.scopes)

    def _connections(self, pipeline: ir.Pipeline) -> Iterator[Mention]:
        for use in uses(pipeline.written.connections):
            for end in filter(None, (use.source, use.target)):
                name = end.node.text
                if name in (INPUT, OUTPUT):
                    yield Mention(end.node.span, Symbol("variable", name, symbols.declared(pipeline).signature))
                yield from self._named(end.node)
                port = end.port and port_symbol(self.module, pipeline, name, end.port.text, entering=end is use.target)
                if end.port and port:
                    yield Mention(end.port.span, port)

    def _run(self, written: syntax.Trigger | syntax.Test) -> Iterator[Mention]:
        subject = self.module.names.get(written.pipeline.text)
        yield from self._named(written.pipeline)
        takes = symbols.parameters(subject) if isinstance(subject, ir.Ported) else {}
        if isinstance(written, syntax.Trigger):
            watched = written.subject[-1] if isinstance(written.subject, tuple) else None
            if watched:
                yield from _among(watched, self.scopes.state) if written.kind == "change" else self._named(watched)
            seen = self.scopes.of_trigger(written.kind, watched.text if watched else "")
            yield from in_expression(written.when, seen, self.scopes)
            yield from in_expression(written.key, seen, self.scopes)
            yield from in_arguments(written.arguments, takes, seen, self.scopes)
            return
        yield from in_arguments(written.arguments, takes, self.scopes.everywhere, self.scopes)
        names = self.scopes.of_test(subject)
        for statement in written.statements:
            yield from self._statement(statement, names)
            if isinstance(statement, syntax.Mock):
                yield from in_mock(statement, subject, self.scopes)
            else:
                yield from in_expectation(statement.value, subject)


def _among(name: Name, names: Names) -> Iterator[Mention]:
    if name.text in names:
        yield Mention(name.span, names[name.text])
