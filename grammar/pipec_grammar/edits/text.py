"""Applying edits, and finding what stands around a node: tokens, comments and indentation."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from pipec_grammar.diagnostic import Edit
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import Token, tokens_from

INDENT = "    "


def edited(span: Span, edits: Iterable[Edit]) -> str:
    """The span's text after edits that lie inside it. Insertions at one place keep their order."""
    text, done, pieces = span.source.text, span.start, []
    for edit in _in_order(edits):
        pieces += [text[done : edit.span.start], edit.text]
        done = edit.span.end
    return "".join(pieces) + text[done : span.end]


def edited_file(data: bytes, edits: Iterable[Edit]) -> bytes:
    """A file's bytes after edits to its source. Each line keeps its own ending, and new ones get the first line's."""
    text = data.decode("utf-8-sig")
    endings = list(re.finditer(r"\r\n?|\n", text))
    starts, newline = [0, *(each.end() for each in endings)], endings[0][0] if endings else "\n"
    pieces, done = [], 0
    for edit in _in_order(edits):
        places = map(edit.span.source.position, (edit.span.start, edit.span.end))
        start, end = (starts[line - 1] + column - 1 for line, column in places)
        pieces += [text[done:start], edit.text.replace("\n", newline)]
        done = end
    return ("".join(pieces) + text[done:]).encode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8")


def insertion(source: Source, offset: int, text: str) -> Edit:
    return Edit(source.span(offset, offset), text)


def holds(outer: Span, inner: Span) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def tokens_in(span: Span) -> Iterator[Token]:
    return takewhile(lambda token: token.span.start < span.end, tokens_from(span.source, span.start, []))


def token_after(span: Span) -> Token:
    return next(tokens_from(span.source, span.end, []))


def comments_in(span: Span) -> list[Span]:
    """Comments are looked for only between tokens, so `//` in a string is none."""
    source, found, done = span.source, [], span.start
    for token in (*(each.span for each in tokens_in(span)), source.span(span.end, span.end)):
        found += [source.span(*each.span()) for each in _COMMENT.finditer(source.text, done, token.start)]
        done = token.end
    return found


def line_start(source: Source, offset: int) -> int:
    return source.text.rfind("\n", 0, offset) + 1


def next_line(source: Source, offset: int) -> int:
    return source.text.find("\n", offset) + 1 or len(source.text)


def starts_line(span: Span) -> bool:
    return not span.source.text[line_start(span.source, span.start) : span.start].strip()


def ends_line(span: Span) -> bool:
    return not span.source.text[span.end : next_line(span.source, span.end)].strip()


def indent_of(span: Span) -> str:
    """That of the line on which the span starts."""
    before = span.source.text[line_start(span.source, span.start) : span.start]
    return before[: len(before) - len(before.lstrip())]


def unindented(span: Span, edits: Iterable[Edit] = ()) -> str:
    """The span's text, after any edits, as it would be written at the left margin."""
    return reindented(edited(span, edits), indent_of(span), "")


def reindented(text: str, old: str, new: str) -> str:
    """Change the indentation of each line but the first. Lines within a string are part of its value, and stay."""
    if "\n" not in text:
        return text
    source = Source("", text)
    within_strings = {
        token.span.line + offset
        for token in tokens_from(source, 0, [])
        for offset in range(1, token.text.count("\n") + 1)
    }
    first, *others = text.split("\n")
    moved = (
        line if number in within_strings or not line.strip() else new + line.removeprefix(old)
        for number, line in enumerate(others, 2)
    )
    return "\n".join([first, *moved])


def braced(header: str, lines: Iterable[str], indent: str = INDENT) -> str:
    """A block at the left margin."""
    inside = "".join(f"\n{indent}{reindented(line, '', indent)}" for line in lines)
    return f"{header} {{{inside}\n}}" if inside else f"{header} {{}}"


def _in_order(edits: Iterable[Edit]) -> list[Edit]:
    return sorted(edits, key=lambda edit: (edit.span.start, edit.span.end))


_COMMENT = re.compile("//.*")
