"""Every place in a module that depends on a name, with what the name stands for."""

import re
from collections.abc import Iterable, Iterator

from pipec_compiler import ir
from pipec_compiler.ide import symbols
from pipec_compiler.ide.action_references import in_action, in_arguments
from pipec_compiler.ide.expression_references import in_expression, in_result
from pipec_compiler.ide.pipeline_references import in_pipeline
from pipec_compiler.ide.scopes import Scopes
from pipec_compiler.ide.symbols import Mention, Names, Symbol
from pipec_compiler.ide.test_references import in_expectation, in_mock
from pipec_grammar import syntax
from pipec_grammar.expression import Expression, Name
from pipec_model.values.types import PLAIN_TYPES, Record

_Ported = syntax.Task | syntax.Switch | syntax.Loop | syntax.Pipeline


def mentions(module: ir.Module, declarations: Iterable[syntax.Declaration] | None = None) -> Iterator[Mention]:
    """Those of some of a module's declarations, or of all. Some may lie in the templates that these name."""
    finder = _Finder(module)
    for declaration in module.tree.declarations if declarations is None else declarations:
        yield from finder.in_declaration(declaration)


class _Finder:
    def __init__(self, module: ir.Module) -> None:
        self.module = module
        self.scopes = Scopes(module)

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
                yield from self._fields(written.fields, members, self.scopes.constants)
            case syntax.ChoiceType() | syntax.FileType():
                yield from self._named(written.name)
            case syntax.Let():
                yield from self._named(written.name)
                yield from in_expression(written.value, self.scopes.constants, self.scopes)
            case syntax.State():
                yield from _among(written.name, self.scopes.state)
                yield from self._type(written.type)
                yield from in_expression(written.initial, self.scopes.constants, self.scopes)
            case syntax.Trigger() | syntax.Test():
                yield from self._run(written)
            case syntax.Broken():
                source = written.span.source
                for word in re.compile(r"\w+").finditer(source.text, written.span.start, written.span.end):
                    yield from self._named(Name(source.span(*word.span()), word[0]))
            case _:
                made = self.module.names.get(written.name.text)
                if isinstance(made, ir.WithPorts) and made.span == written.name.span:
                    yield from self._ported(written, made)

    def _named(self, name: Name, local_name: str = "") -> Iterator[Mention]:
        if symbol := self.scopes.declared(local_name or name.text):
            yield Mention(name.span, symbol)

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

    def _ported(self, written: _Ported, made: ir.WithPorts) -> Iterator[Mention]:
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
            yield from in_pipeline(made, self.scopes)
            return
        for statement in written.statements:
            yield from self._statement(statement, names)
            for value in _options(statement):
                yield from in_expression(value, self.scopes.of_try(made), self.scopes)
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
        elif isinstance(statement, syntax.Signal):
            yield from in_expression(statement.key, names, self.scopes)
            yield from in_expression(statement.data, names, self.scopes)

    def _run(self, written: syntax.Trigger | syntax.Test) -> Iterator[Mention]:
        subject = self.module.names.get(written.pipeline.text)
        yield from self._named(written.pipeline)
        takes = symbols.parameters(subject) if isinstance(subject, ir.WithPorts) else {}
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
                yield from in_expectation(statement.value, subject, self.scopes)


def _options(statement: syntax.Statement) -> list[Expression]:
    """The expressions that are worked out for each try."""
    match statement:
        case syntax.Needs(entries=entries):
            return [each.value for each in entries]
        case syntax.Timed(duration=length) | syntax.Retry(backoff=syntax.Duration() as length):
            return [length.value]
    return []


def _among(name: Name, names: Names) -> Iterator[Mention]:
    if name.text in names:
        yield Mention(name.span, names[name.text])
