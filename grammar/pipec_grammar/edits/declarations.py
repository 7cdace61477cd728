"""Edits that add a declaration, an import or a connection. The checks offer these as fixes."""

from collections.abc import Iterable, Mapping

from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.bodies import body_of_file
from pipec_grammar.edits.lists import giving_argument
from pipec_grammar.edits.statements import Rewrite
from pipec_grammar.edits.text import braced, holds, insertion, next_line
from pipec_grammar.expression import Literal
from pipec_grammar.source import Span
from pipec_grammar.unparse import unparse


def task_text(name: str, parameters: Mapping[str, str], outputs: str = "", statements: Iterable[str] = ()) -> str:
    """`parameters` gives each one's type, and `outputs` is what follows the arrow."""
    header, lines = f"task {name}{signature(parameters, outputs)}", list(statements)
    return f"{header} {{ {lines[0]} }}" if len(lines) == 1 and "\n" not in lines[0] else braced(header, lines)


def signature(parameters: Mapping[str, str], outputs: str = "") -> str:
    return fields_text(parameters) + (f" -> {outputs}" if outputs else "")


def fields_text(fields: Mapping[str, str]) -> str:
    return f"({', '.join(f'{name}: {type}' for name, type in fields.items())})" if fields else ""


def declaring(file: syntax.File, text: str, before: Span | None = None) -> list[Edit]:
    """Add a declaration above the one that holds the span `before`, or else at the end of the file."""
    source, whole = file.source, file.source.text
    for declaration in file.declarations:
        if before and holds(declaration.span, before):
            return [insertion(source, body_of_file(file).extent(declaration).start, f"{text}\n\n")]
    gap = "\n" * max(2 - (len(whole) - len(whole.rstrip("\n"))), 0) if whole else ""
    return [insertion(source, len(whole), f"{gap}{text}\n")]


def importing(file: syntax.File, name: str, path: str) -> list[Edit]:
    """Add a name to the import of that path, or else a line after the other imports."""
    source, imports = file.source, [each for each in file.declarations if isinstance(each, syntax.Import)]
    for each in imports:
        if each.path.value == path:
            return [insertion(source, each.names[-1].span.end, f", {name}")]
    text = f"import {name} from {unparse(Literal(source.span(0, 0), path))}"
    if not imports:
        return declaring(file, text, file.declarations[0].span if file.declarations else None)
    end = body_of_file(file).extent(imports[-1]).end
    if source.text.startswith("\n", end):
        return [insertion(source, next_line(source, end), f"{text}\n")]
    return [insertion(source, end, f"\n{text}")]


def connecting(pipeline: syntax.Pipeline, node: str, input: str, argument: str, arrow: str) -> list[Edit]:
    """Feed a node's input: with `argument` if the node has arguments, or else by an arrow from `arrow`.

    For a parameter `n`, those are `n` and `input.n`.
    """
    uses = [each for each in syntax.walk(pipeline.body) if isinstance(each, syntax.Use)]
    own = [each for each in uses if (each.alias or each.source.node).text == node]
    if given := next((each for each in own if each.parentheses), None):
        return giving_argument(given, input, argument)
    rewrite, text = Rewrite(pipeline), f"use {arrow} -> {node}.{input}"
    # The arrow must stand in the node's block, and outside any `parallel`, which would take in its source.
    declared = [each for each in own if each.alias or not each.target]
    first = next(iter(declared or [x for x in uses if x.target and x.target.node.text == node] or own), None)
    if first is None:
        rewrite.append(rewrite.bodies[0], text)
    else:
        block = rewrite.body_of(first).block
        rewrite.insert_before(next(each for each in block.statements if holds(each.span, first.span)), text)
    return rewrite.edits()


def adding_line(pipeline: syntax.Pipeline, text: str, before: Span) -> list[Edit]:
    """Add a statement above the one that holds the span."""
    rewrite = Rewrite(pipeline)
    rewrite.insert_before(rewrite.statement_at(before), text)
    return rewrite.edits()
