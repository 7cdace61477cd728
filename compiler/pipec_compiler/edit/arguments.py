"""Giving a value to a node's input, and taking it away.

The value is an argument of a `use`, the value of a `let`, a part of a block's header, or a part of the `return`.
"""

from collections.abc import Collection, Set

from pipec_compiler import ir
from pipec_compiler.edit.draft import Arrow, Draft, as_expression
from pipec_compiler.edit.rename import Refused
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.lists import Brackets, giving_argument, removing_arguments
from pipec_grammar.edits.text import holds, indent_of, insertion, reindented, tokens_in
from pipec_grammar.expression import Expression, MapLiteral
from pipec_model.graph.nodes import CONCURRENCY, ITEMS, KEY, OUTPUT, VALUE


def set_argument(draft: Draft, name: str, input: str, text: str) -> None:
    """The expression takes the place of whatever fed the input. With no text, the input loses its expression."""
    if input not in inputs_of(draft, name):
        raise Refused(f"`{name}` takes no `{input}`")
    if text.strip():
        draft.drop_arrows(arrows_into(draft, name, input), settled={name})
        give(draft, name, input, as_expression(text))
    elif binding := draft.binding(name, input):
        take_away(draft, name, [binding])


def inputs_of(draft: Draft, name: str) -> list[str]:
    """Those that an expression can be written for."""
    node = draft.node(name)
    return [ITEMS, KEY, CONCURRENCY] if node.kind == "for" else [*node.inputs, *node.conditions]


def arrows_into(draft: Draft, name: str, input: str) -> list[Arrow]:
    edges = (each for each in draft.wiring.edges if (each.target, each.input, each.kind) == (name, input, "arrow"))
    starts = {edge.span.start for edge in edges}
    return [arrow for arrow in draft.entering(name) if arrow.use.span.start in starts]


def give(draft: Draft, name: str, input: str, text: str) -> None:
    rewrite, statement, source = draft.rewrite, draft.statement(name), draft.pipeline.span.source
    if binding := draft.binding(name, input):
        rewrite.change([Edit(binding.value.span, reindented(text, "", indent_of(binding.value.span)))])
    elif name == OUTPUT:
        _give_output(draft, input, text)
    elif isinstance(statement, syntax.For):
        *_, last = tokens_in(source.span(statement.span.start, draft.bodies_of(name)[0].span.start - 1))
        rewrite.change([insertion(source, last.span.end, f" {input} {text}")])
    elif isinstance(statement, syntax.Use) and not statement.source.port:
        rewrite.change(giving_argument(statement, input, text, _position(draft, name, input)))
    else:
        line = f"use {name}({text if _position(draft, name, input) == 0 else f'{input} = {text}'})"
        home = draft.home(name)
        if named := draft.within(home, draft.mentions(name)):
            rewrite.insert_before(named[0], line)
        else:
            rewrite.append(home, line)


def take_away(draft: Draft, name: str, bindings: Collection[ir.Binding]) -> None:
    """What a `let` or a block cannot be without becomes the emptiest value of its type."""
    rewrite, statement = draft.rewrite, draft.statement(name)
    numbers = [number for number, each in enumerate(draft.bindings[name]) if each in bindings]
    match statement:
        case syntax.Use():
            rewrite.change(removing_arguments(statement, numbers, list(draft.node(name).inputs)))
        case syntax.Return(value=value) if len(numbers) < len(draft.bindings[name]):
            rewrite.change(Brackets.at(value.span).removing(numbers))
        case syntax.Return():
            rewrite.remove(statement)
        case _:
            assert statement
            for binding in bindings:
                input = binding.input.text if binding.input else ""
                empty = {VALUE: "null", ITEMS: "[]", KEY: "", CONCURRENCY: ""}.get(input, "false")
                rewrite.change([Edit(binding.value.span, empty) if empty else _clause_gone(draft, name, binding.value)])


def take_away_readers(draft: Draft, names: Set[str]) -> None:
    """Take away each value that is just one of these nodes. A longer expression stays, for its author to mend."""
    for name, bindings in list(draft.bindings.items()):
        plain = [each for each in bindings if is_plain(each) and each.reads[0].node in names]
        if plain and name not in names:
            take_away(draft, name, plain)


def is_plain(binding: ir.Binding) -> bool:
    """Whether the value is only the name of a node or a port."""
    return len(binding.reads) == 1 and holds(binding.reads[0].span, binding.value.span)


def _position(draft: Draft, name: str, input: str) -> int | None:
    """The inputs of a graph's pipeline have no order."""
    definition = draft.pipeline.members.get(name)
    is_graph = isinstance(definition, ir.PipelineCall) and definition.callee.frame
    return None if is_graph else list(draft.node(name).inputs).index(input)


def _give_output(draft: Draft, output: str, text: str) -> None:
    statement, entry = draft.statement(OUTPUT), f'"{output}": {text}'
    if not isinstance(statement, syntax.Return):
        draft.rewrite.append(draft.body(0), f"return {text}" if draft.pipeline.unnamed else f"return {{{entry}}}")
    elif isinstance(statement.value, MapLiteral):
        draft.rewrite.change(Brackets.at(statement.value.span).appending(entry))
    else:
        raise Refused(f"the `return` gives all outputs at once; change it in the text of `{draft.pipeline.name}`")


def _clause_gone(draft: Draft, loop: str, value: Expression) -> Edit:
    """Delete `key e` or `concurrency e`, with any parentheses around `e`."""
    body, source = draft.bodies_of(loop)[0], value.span.source
    assert body.owner
    before = list(tokens_in(source.span(body.owner.span.start, value.span.start)))
    after, end = tokens_in(source.span(value.span.end, body.span.start)), value.span.end
    while before.pop().text == "(":
        end = next(after).span.end
    return Edit(source.span(before[-1].span.end, end), "")
