"""Guesses at a connection that is reversed, or missing."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.causes.trials import Guess
from pipec_compiler.check.ports import turning_round
from pipec_compiler.ir.wiring import Node, Port, Wiring
from pipec_compiler.topology.edge_types import fits_as_element
from pipec_compiler.topology.loops import MISSING_ENTRY, MISSING_EXIT
from pipec_compiler.topology.unconnected import UNCONNECTED_INPUT
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, Label, most_severe
from pipec_grammar.edits.declarations import connecting
from pipec_grammar.edits.statements import Rewrite
from pipec_grammar.edits.text import holds, insertion
from pipec_model.graph.nodes import END, ERROR, INDEX, INPUT, ITEM, OUTPUT
from pipec_model.values.types import UNKNOWN, Field, Record, Shape, Type, fits

_LACKING = (MISSING_ENTRY, UNCONNECTED_INPUT, MISSING_EXIT)
_MOST_SOURCES = 3


def reversed_arrows(module: ir.Module, diagnostics: list[Diagnostic]) -> Iterator[Guess]:
    """An arrow may be reversed if it leaves a node that lacks a connection."""
    for pipeline, wiring in _lacking(module, diagnostics):
        wanting = {node.name for node, _ in _empty_ports(wiring)}
        wanting |= {name for name, node in wiring.nodes.items() if node.is_declared_loop}
        uses = [each for each in syntax.walk(pipeline.written.body) if isinstance(each, syntax.Use)]
        uses.sort(key=lambda use: -sum(holds(use.span, each.span) for each in diagnostics))
        for use in uses:
            is_plain = use.arguments is None and not use.alias
            if use.target and is_plain and use.source.node.text in wanting:
                fix, help = turning_round(use.source, use.target)
                yield Guess(fix.edits, partial(_reversed, use, fix, help))


def _reversed(use: syntax.Use, fix: Fix, help: str, removed: list[Diagnostic]) -> Diagnostic | None:
    lack = next((each for each in removed if each.code in _LACKING), None)
    if lack is None:
        return None
    # What is wrong with the arrow itself gives the code.
    first = most_severe(sorted(removed, key=lambda each: each.code in _LACKING))
    related = [Label(lack.span, lack.message)]
    return first.code.at(use.span, "this connection is the wrong way round", help=help, related=related, fix=fix)


class _Value(Struct):
    """Something that could feed an input: as an `argument`, or by an `arrow` if it is a whole port."""

    argument: str
    arrow: str | None
    name: str
    type: Type
    is_used: bool


def missing_connections(module: ir.Module, diagnostics: list[Diagnostic]) -> Iterator[Guess]:
    for pipeline, wiring in _lacking(module, diagnostics):
        values = [*_values(pipeline, wiring), *_unused_tasks(module)]
        for node, port in _empty_ports(wiring):
            given = _arguments_by_position(pipeline, node)
            others = [each for each in values if each.argument.partition(".")[0] != node.name]
            # An argument that is left out of the middle moves the later ones up, so only the last seems to be missing.
            places = list(zip(node.inputs.values(), given, strict=False))
            for skipped, argument in places:
                for value in _likely(skipped, others):
                    if value.name == skipped.name.lower() and not value.is_used:
                        yield _inserting(node, skipped, argument, value.argument)
            for value in _likely(port, others):
                if value.arrow or node.has_arguments:
                    fix = _connecting(pipeline, wiring, node, port, value)
                    yield Guess(fix.edits, partial(_unconnected, fix))
            for skipped, argument in places if len(diagnostics) > 1 else ():
                yield _inserting(node, skipped, argument, None)


def _lacking(module: ir.Module, diagnostics: list[Diagnostic]) -> Iterator[tuple[ir.Pipeline, Wiring]]:
    for pipeline in module.pipelines.values():
        if pipeline.wiring and any(x.code in _LACKING and holds(pipeline.written.span, x.span) for x in diagnostics):
            yield pipeline, pipeline.wiring


def _empty_ports(wiring: Wiring) -> Iterator[tuple[Node, Port]]:
    for name, input in wiring.unconnected:
        yield wiring.nodes[name], wiring.nodes[name].inputs[input]
    ended = {edge.target for edge in wiring.edges if edge.input == END}
    for name, node in wiring.nodes.items():
        if node.is_declared_loop and node.end and name not in ended:
            yield node, node.end


def _values(pipeline: ir.Pipeline, wiring: Wiring) -> Iterator[_Value]:
    used = {(edge.source, edge.port) for edge in wiring.edges}
    for name, node in wiring.nodes.items():
        made = pipeline.nodes.get(name)
        for port in node.source_ports:
            type = node.gives(port)
            if type is None or type == UNKNOWN:
                continue
            is_only = node.kind in ("task", "let") and list(node.outputs) == [port]
            argument = arrow = name if is_only else f"{name}.{port}"
            if name == INPUT:
                argument = port
            elif isinstance(made, ir.For) and port == ITEM:
                argument = arrow = made.variable.text
            # Most nodes leave their `error` and `index` alone, so that says nothing.
            is_used = (name, port) in used or (name != INPUT and port in (ERROR, INDEX))
            yield _Value(argument, arrow, argument.rpartition(".")[2].lower(), type, is_used)
            for field, held in dict(type.fields).items() if isinstance(type, Record | Shape) and port != ERROR else ():
                text = f"{argument}.{field}"
                field_type = held.type if isinstance(held, Field) else held
                yield _Value(text, None, field.lower(), field_type, text in pipeline.written.span.text)


def _unused_tasks(module: ir.Module) -> Iterator[_Value]:
    """A task's only mention may have been the arrow that is missing."""
    used = {member for pipeline in module.pipelines.values() for member in pipeline.members.values()}
    for name, task in module.names.items():
        if isinstance(task, ir.Task) and task not in used and len(task.outputs) == 1:
            (port,) = task.outputs.values()
            yield _Value(name, name, name.lower(), port.type, False)


def _likely(port: Port, values: list[_Value]) -> list[_Value]:
    """Of those that fit: what nothing takes yet, what has the port's name, or the only one."""
    wanted, name = port.type or UNKNOWN, port.name.lower()
    fitting = [each for each in values if fits(each.type, wanted) or fits_as_element(each.type, wanted)]
    whole = [each for each in fitting if each.arrow]
    likely = [each for each in fitting if each.name == name or (each.arrow and not each.is_used) or [each] == whole]
    return sorted(likely, key=lambda each: (each.is_used, each.name != name, not each.arrow))[:_MOST_SOURCES]


def _connecting(pipeline: ir.Pipeline, wiring: Wiring, node: Node, port: Port, value: _Value) -> Fix:
    if node.name == OUTPUT and pipeline.unnamed and not wiring.has_only_arrows:
        rewrite = Rewrite(pipeline.written)
        rewrite.append(rewrite.bodies[0], f"return {value.argument}")
        return Fix(f"Add `return {value.argument}`", tuple(rewrite.edits()))
    edits = connecting(pipeline.written, node.name, port.name, value.argument, value.arrow or "")
    if node.has_arguments:
        return Fix(f"Pass `{value.argument}` as `{port.name}`", tuple(edits))
    return Fix(f"Add `use {value.arrow} -> {node.name}.{port.name}`", tuple(edits))


def _unconnected(fix: Fix, removed: list[Diagnostic]) -> Diagnostic | None:
    # A loop with no body says more than the empty input of the node that should start it.
    lack = next((each for code in _LACKING for each in removed if each.code is code), None)
    return lack and replace(lack, help=f"{lack.help}; perhaps {fix.title[0].lower()}{fix.title[1:]}", fix=fix)


def _arguments_by_position(pipeline: ir.Pipeline, node: Node) -> list[syntax.UseArgument]:
    made = pipeline.nodes.get(node.name)
    uses = (each for each in syntax.walk(pipeline.written.body) if isinstance(each, syntax.Use))
    use = next((each for each in uses if made and each.span == made.span), None)
    return [each for each in (use and use.arguments) or () if not each.name]


def _inserting(node: Node, skipped: Port, argument: syntax.UseArgument, value: str | None) -> Guess:
    """With no value to offer, one that fits any type shows whether an argument is missing there."""
    edits: tuple[Edit] = (insertion(argument.span.source, argument.span.start, f"{value or 'dyn(0)'}, "),)

    def explain(removed: list[Diagnostic]) -> Diagnostic | None:
        if not any(each.code is UNCONNECTED_INPUT for each in removed) or (value is None and len(removed) == 1):
            return None
        return UNCONNECTED_INPUT.at(
            argument.span,
            f"`{node.name}` is given too few arguments: `{skipped.name}` seems to be missing before this one",
            help=f"pass {f'`{value}`' if value else f'a value of type `{skipped.type}`'} here",
            related=[Label(skipped.span, "declared here")],
            fix=Fix(f"Pass `{value}` as `{skipped.name}`", edits) if value else None,
        )

    return Guess(edits, explain)
