"""The text of a task that a pipeline uses and nothing declares."""

import re
from collections.abc import Iterator

from pipec_compiler import ir
from pipec_compiler.ir.wiring import Node
from pipec_grammar import syntax
from pipec_grammar.edits.declarations import fields_text, task_text
from pipec_grammar.edits.text import holds
from pipec_grammar.expression import Expression, Literal, Name, Select
from pipec_grammar.source import Span
from pipec_model.graph.nodes import AFTER, ERROR, INPUT, OK, OUTPUT, VALUE
from pipec_model.values.types import BOOL, FLOAT, INT, JSON, TEXT, UNKNOWN, Record, Type, parts

_LITERALS: dict[type, Type] = {bool: BOOL, int: INT, float: FLOAT, str: TEXT}


def task_stub(name: str, use: Span, module: ir.Module) -> str | None:
    """A task whose ports fit the way that it is used. It fails until its action is written."""
    pipeline = next((each for each in module.pipelines.values() if holds(each.written.span, use)), None)
    if not (pipeline and pipeline.wiring):
        return None
    ports = _Ports(pipeline, pipeline.wiring.nodes, name)
    outputs = ports.outputs[VALUE] if list(ports.outputs) == [VALUE] else fields_text(ports.outputs)
    return task_text(name, ports.parameters, outputs, [f"shell 'echo \"{name} is not written yet\" >&2; exit 1'"])


class _Ports:
    """The types of what a pipeline gives to a task and takes from it, as text. `Json` stands for what is not known."""

    def __init__(self, pipeline: ir.Pipeline, nodes: dict[str, Node], task: str) -> None:
        self._pipeline, self._nodes = pipeline, nodes
        self.parameters: dict[str, str] = {}
        self.outputs: dict[str, str] = {}
        statements = list(syntax.walk(pipeline.written.body))
        uses = [each for each in statements if isinstance(each, syntax.Use)]
        own = {task, *(each.alias.text for each in uses if each.alias and each.source.node.text == task)}
        for argument in next((x.arguments for x in uses if x.source.node.text == task and x.arguments), ()):
            self._take(argument.name, *self._typed(argument.value))
        for use in uses:
            source, target = use.source, use.target
            if target and target.node.text in own and (not target.port or target.port.text != AFTER):
                if given := self._leaving((use.alias or source.node).text, _text(source.port)):
                    self._take(target.port, *given)
            elif target and source.node.text in own:
                self._give(source.port, self._entering(target.node.text, _text(target.port)))
        for name, input, value in self._bindings():
            root = value.operand if isinstance(value, Select) else value
            if isinstance(root, Name) and root.text in own:
                self._give(value.field if isinstance(value, Select) else None, self._entering(name, input))
            elif not self.outputs and own.intersection(re.findall(r"\w+", value.span.text)):
                self._give(None, JSON)

    def _bindings(self) -> Iterator[tuple[str, str | None, Expression]]:
        for statement, _, _ in ir.walk(self._pipeline.body):
            for each in () if isinstance(statement, ir.Arrow) else statement.bindings:
                node = statement.name.text if isinstance(statement, ir.Node) else OUTPUT
                yield node, _text(each.input), each.value

    def _take(self, written: Name | None, name: str, type: Type) -> None:
        name = name[:1].lower() + name[1:]
        if name in self.parameters or not name.isidentifier():
            name = f"value_{len(self.parameters) + 1}"
        self.parameters.setdefault(written.text if written else name, _written(type))

    def _give(self, port: Name | None, type: Type | None) -> None:
        if type and not (port and port.text in (OK, ERROR)):
            self.outputs.setdefault(port.text if port else VALUE, _written(type))

    def _typed(self, value: Expression) -> tuple[str, Type]:
        """A name for an argument, and its type."""
        match value:
            case Name(text=name) if name in self._pipeline.parameters:
                return name, self._pipeline.parameters[name].type
            case Name(text=name):
                return name, (self._leaving(name, None) or (name, JSON))[1]
            case Select(operand=operand, field=field):
                owner = self._typed(operand)[1]
                known = owner.fields.get(field.text) if isinstance(owner, Record) else None
                return field.text, known.type if known else (
                    self._leaving(operand.span.text, field.text) or ("", JSON)
                )[1]
        return "", _LITERALS.get(type(value.value), JSON) if isinstance(value, Literal) else JSON

    def _leaving(self, name: str, port: str | None) -> tuple[str, Type] | None:
        node = self._nodes.get(name)
        port = port or next(iter(node.outputs if node else ()), None)
        type = node.gives(port) if node and port else None
        return (name if port == VALUE and name != INPUT else port, type) if type and port else None

    def _entering(self, name: str, port: str | None) -> Type | None:
        """With no port named, the first that nothing else feeds."""
        node, wiring = self._nodes.get(name), self._pipeline.wiring
        assert wiring
        fed = {edge.input for edge in wiring.edges if edge.target == name}
        port = port or next((each for each in (node.inputs if node else ()) if each not in fed), None)
        return node.takes(port) if node and port else None


def _text(name: Name | None) -> str | None:
    return name.text if name else None


def _written(type: Type) -> str:
    return str(JSON if UNKNOWN in parts(type) or "{" in str(type) else type)
