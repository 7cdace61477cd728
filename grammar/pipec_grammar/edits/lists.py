"""Edits between commas: a use's arguments, a map's entries, and a declaration's ports."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.text import (
    comments_in,
    ends_line,
    indent_of,
    insertion,
    line_start,
    next_line,
    reindented,
    starts_line,
)
from pipec_grammar.source import Span
from pipec_grammar.tokens import CLOSING, tokens_from


class Brackets(Struct):
    """`span` takes in both brackets. Each of the `items` has its comma in `commas`, though the last may have none."""

    span: Span
    items: list[Span]
    commas: list[Span]

    @classmethod
    def at(cls, start: Span) -> "Brackets":
        """Those that open where this span starts."""
        tokens = tokens_from(start.source, start.start, [])
        found, depth = cls(next(tokens).span, [], []), 0
        for token in tokens:
            depth += (token.text in CLOSING) - (token.text in CLOSING.values())
            if depth < 0:
                break
            if depth == 0 and token.text == ",":
                found.commas.append(token.span)
            elif len(found.items) == len(found.commas):
                found.items.append(token.span)
            else:
                found.items[-1] = found.items[-1].through(token.span)
        found.span = found.span.through(token.span)
        return found

    def appending(self, text: str) -> list[Edit]:
        """On a line of its own, if the last item has one."""
        source, closing = self.span.source, self.span.end - 1
        if not self.items:
            return [insertion(source, closing, text)]
        last, has_comma = self.items[-1], len(self.commas) == len(self.items)
        text = reindented(text, "", indent_of(last))
        below = next_line(source, (self.commas[-1] if has_comma else last).end)
        if not (starts_line(last) and below <= closing):
            return [insertion(source, last.end, f", {text}")]
        line = insertion(source, below, f"{indent_of(last)}{text}{',' * has_comma}\n")
        return [line] if has_comma else [insertion(source, last.end, ","), line]

    def removing(self, numbers: Collection[int]) -> list[Edit]:
        """Comments stay, but for one at the end of a line that goes."""
        source, edits = self.span.source, []
        kept = [number for number in range(len(self.items)) if number not in numbers]
        for number in sorted(numbers):
            span = self.items[number].through(self.commas[number]) if number < len(self.commas) else self.items[number]
            rest = source.text[span.end : next_line(source, span.end)]
            if starts_line(span) and (ends_line(span) or rest.lstrip().startswith("//")):
                edits.append(Edit(source.span(line_start(source, span.start), next_line(source, span.end)), ""))
            else:
                edits.append(Edit(source.span(span.start, span.end + len(rest) - len(rest.lstrip(" "))), ""))
        if kept and kept[-1] < len(self.items) - 1 and len(self.commas) < len(self.items):
            comma = self.commas[kept[-1]]
            gap = comma.source.span(comma.start, self.items[kept[-1] + 1].start)
            edits.append(Edit(comma if "\n" in gap.text or comments_in(gap) else gap, ""))
        return edits


def giving_argument(use: syntax.Use, name: str, value: str, position: int | None = None) -> list[Edit]:
    """Add an argument. It needs no name if its parameter's `position` is the next one."""
    given = use.arguments or ()
    is_next = position == len(given) and not any(each.name for each in given)
    text = value if is_next else f"{name} = {value}"
    if use.parentheses:
        return Brackets.at(use.parentheses).appending(text)
    return [insertion(use.span.source, use.source.node.span.end, f"({text})")]


def removing_arguments(use: syntax.Use, numbers: Collection[int], parameters: Sequence[str]) -> list[Edit]:
    """Those after them that went by position get their parameters' names."""
    assert use.parentheses
    later: Mapping[int, syntax.UseArgument] = dict(list(enumerate(use.arguments or ()))[min(numbers) : len(parameters)])
    named = [
        insertion(use.span.source, each.span.start, f"{parameters[number]} = ")
        for number, each in later.items()
        if number not in numbers and not each.name
    ]
    return [*Brackets.at(use.parentheses).removing(numbers), *named]
