"""Cutting and joining the text of connections. They hold no strings, so `//` always starts a comment."""

import re
from collections.abc import Iterable

from pipec_grammar import syntax
from pipec_grammar.diagnostic import Edit
from pipec_grammar.source import Span


def edited(span: Span, edits: Iterable[Edit]) -> str:
    """The span's text after edits that lie inside it."""
    text, done, pieces = span.source.text, span.start, []
    for edit in sorted(edits, key=lambda each: each.span.start):
        pieces += [text[done : edit.span.start], edit.text]
        done = edit.span.end
    return "".join(pieces) + text[done : span.end]


def with_comments(span: Span) -> Span:
    """The span with its `;`, the comment lines directly above it, and a comment after it that documents nothing."""
    source, start = span.source, span.start
    line = source.position(start)[0]
    if not source.text[source.offset(line) : start].strip():
        while line > 1 and source.line(line - 1).lstrip().startswith("//"):
            line -= 1
            start = source.text.index("//", source.offset(line))
    tail = _TAIL.match(source.text, span.end)
    assert tail
    return source.span(start, tail.end())


def comments_in(span: Span) -> str:
    return "".join(f"{comment}\n" for comment in re.findall("//.*", span.text))


def removal(span: Span) -> Edit:
    """Delete a span, and its line if it has one to itself."""
    source = span.source
    before = source.text[source.offset(source.position(span.start)[0]) : span.start]
    if not before.strip() and source.text.startswith("\n", span.end):
        return Edit(source.span(span.start, span.end + 1), "")
    return Edit(span, "")


def unwrapping(block: syntax.Parallel) -> list[Edit]:
    """Delete a block's keyword and braces, and nothing else."""
    source, end = block.span.source, block.span.end
    head = _HEAD.match(source.text, block.span.start)
    assert head
    opening = source.span(*head.span())
    comments = comments_in(opening)
    return [Edit(opening, comments) if comments else removal(opening), removal(source.span(end - 1, end))]


_HEAD = re.compile(r"parallel(?:\s|//.*)*+\{")
_TAIL = re.compile(r"(?:(?:\s|//.*)*+;)?(?:[ \t]*//(?!/).*)?")
