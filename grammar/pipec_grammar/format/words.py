"""A file as the formatter sees it: words, each with the comments before it, nested by their brackets.

The formatter writes the author's own tokens, so literals and parentheses stay as written and every comment has a place.
The tree only says what a token cannot: where statements start, and which `-`, `<` or `{` is which.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from pipec_grammar import expression as cel
from pipec_grammar import syntax
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import CLOSING, Token, scan

# A `block` of statements always takes several lines, and a `body` need not. Only `parentheses` take no final comma.
Kind = Literal["block", "body", "record", "parameters", "list", "parentheses"]


class Comment(Struct):
    text: str
    trailing: bool = False
    after_blank_line: bool = False


class Word(Struct, eq=False):
    """`tight` means no space before it. `block` is the value of a text block, and `closes` is set on a last bracket."""

    text: str
    comments: list[Comment]
    after_blank_line: bool
    starts_line: bool
    tight: bool = False
    starts_statement: bool = False
    starts_clause: bool = False
    is_operator: bool = False
    block: str | None = None
    closes: Kind | None = None


class Group(Struct):
    """Brackets and their statements or entries. `width` is what it takes on one line, unless it `must_break`."""

    kind: Kind
    opening: Word
    items: "list[list[Word | Group]]"
    closing: Word
    width: int
    must_break: bool


Part = Word | Group


def read_words(file: syntax.File) -> list[Word]:
    """The words of a file with no mistakes. The last is empty, and holds the comments at the end."""
    roles = _Roles(file)
    words: list[Word] = []
    questions, previous_end, tight_next = [0], 0, False
    for token in _tokens(file.source, roles.in_type):
        text, start, end = token.text, token.span.start, token.span.end
        comments, after_blank_line = _read_gap(file.source, previous_end, start)
        word = Word(text, comments, after_blank_line, token.starts_line, block=roles.blocks.get(start))
        in_type, is_sign = start in roles.in_type, start in roles.signs and text in ("-", "!")
        if text in CLOSING:
            questions.append(0)
        elif text in CLOSING.values():
            questions.pop()
            word.closes = roles.closing.get(end, "parentheses" if text == ")" else "list")
        word.is_operator = not in_type and (
            text in ("?", "||", "&&", "??", "+", "|") or (text == ":" and questions[-1] > 0)
        )
        if word.is_operator:
            questions[-1] += (text == "?") - (text == ":")
        is_attached = text in (",", ";", ".", ":") or (text == "(" and previous_end in roles.callees)
        word.tight = tight_next or in_type or (is_attached and not word.is_operator)
        word.starts_statement = start in roles.statements
        tight_next, previous_end = is_sign or text in (".", "@"), end
        if start in roles.after_clause_keywords:
            words[-1].starts_clause = True
        words.append(word)
    return words


def nest(words: list[Word]) -> list[list[Part]]:
    """The declarations, each as its words and groups."""
    levels: list[list[Part]] = [[]]
    for index, word in enumerate(words[:-1]):
        if word.text in CLOSING:
            levels.append([word])
        elif word.closes:
            opening, *inside = levels.pop()
            levels[-1].append(_group(first_word(opening), inside, word))
        elif word.text != ";" or word.comments or (words[index - 2].text, words[index - 1].text) == ("send", "each"):
            # Without those that stay, a `///` would reach the next statement, or `each` would become a keyword.
            levels[-1].append(word)
    return _statements(levels[0])


def first_word(part: Part) -> Word:
    return part if isinstance(part, Word) else part.opening


def width(part: Part) -> int:
    """On one line, with the space before it. Of a text of several lines, only the quotes count."""
    own = part.width if isinstance(part, Group) else 3 if "\n" in part.text else len(part.text)
    return own + (not first_word(part).tight)


def must_break(parts: list[Part]) -> bool:
    """Whether these cannot share a line. Comments before the first do not count."""
    return any(first_word(part).comments for part in parts[1:]) or any(
        part.must_break if isinstance(part, Group) else "\n" in part.text for part in parts
    )


def is_comma(part: Part) -> bool:
    return isinstance(part, Word) and part.text == ","


class _Roles:
    """What the tree says of the tokens, by their offsets."""

    def __init__(self, file: syntax.File) -> None:
        self.statements = {each.span.start for each in file.declarations}
        self.after_clause_keywords: set[int] = set()
        self.signs: set[int] = set()
        self.callees: set[int] = set()
        self.in_type: set[int] = set()
        self.closing: dict[int, Kind] = {}
        self.blocks: dict[int, str] = {}
        pending: list[object] = list(file.declarations)
        while pending:
            node = pending.pop()
            if isinstance(node, tuple):
                pending += node
            elif isinstance(node, syntax.TypeName):
                self.in_type.update(range(node.span.start + 1, node.span.end))
            elif isinstance(node, cel.Node) and not isinstance(node, cel.Name | syntax.Text):
                self._note(node)
                pending += () if isinstance(node, cel.LongList) else structs.astuple(node)

    def _note(self, node: cel.Node) -> None:
        if isinstance(node, syntax.Statement | syntax.Case | syntax.PipelineStatement):
            self.statements.add(node.span.start)
        match node:
            case cel.Unary() | cel.Literal():
                self.signs.add(node.span.start)
            case cel.LongList():
                self.signs.update(node.span.start + sign.start() for sign in re.finditer("-", node.span.text))
            case cel.Call():
                self.callees.add(node.function.span.end)
            case cel.Index():
                self.closing[node.span.end] = "parentheses"
            case syntax.Task() | syntax.Loop() | syntax.Switch() | syntax.Pipeline():
                self.callees.add(node.name.span.end)
                self.closing[node.span.end] = "block" if isinstance(node, syntax.Pipeline) else "body"
            case syntax.Parallel() | syntax.Test():
                self.closing[node.span.end] = "block"
            case syntax.Use(parentheses=Span() as parentheses):
                self.callees.add(node.source.span.end)
                self.closing[parentheses.end] = "parameters"
            case syntax.For():
                self._note_blocks([node])
            case syntax.If():
                self._note_blocks(node.branches)
            case syntax.Trigger() if node.zone or node.catchup or node.secret or node.settle or node.when or node.key:
                self.after_clause_keywords.add(node.pipeline.span.start)
            case syntax.Record():
                self.closing[node.span.end] = "record"
            case syntax.Script(external=False) | syntax.Textual() if node.keyword.text != "secret":
                self.blocks[node.text.span.start] = node.text.value

    def _note_blocks(self, blocks: Sequence[syntax.For | syntax.Branch]) -> None:
        """The branches of an `if` share a line only if each is one plain statement."""
        is_short = len(blocks) <= 2 and all(
            len(block.body) <= 1 and all(isinstance(each, syntax.Use | syntax.Let) for each in block.body)
            for block in blocks
        )
        self.closing.update({block.span.end: "body" if is_short else "block" for block in blocks})


def _tokens(source: Source, in_type: set[int]) -> Iterator[Token]:
    for token in scan(source, long_lists=False).tokens:
        if token.text == ">=" and token.span.start in in_type:
            yield from token.characters()
        else:
            yield token


def _read_gap(source: Source, start: int, end: int) -> tuple[list[Comment], bool]:
    """The comments between two tokens, and whether a blank line follows them."""
    comments, text = [], source.text
    for found in _COMMENT.finditer(text, start, end):
        line_ends = text.count("\n", start, found.start())
        comments.append(
            Comment(found[0].rstrip(), trailing=start > 0 and not line_ends, after_blank_line=line_ends > 1)
        )
        start = found.end()
    return comments, text.count("\n", start, end) > 1


_COMMENT = re.compile("//.*")


def _group(opening: Word, inside: list[Part], closing: Word) -> Group:
    kind = closing.closes
    assert kind
    if kind == "parentheses" and opening.text == "[":
        opening.tight = True
    elif kind == "parentheses" and len(inside) > 1 and _is_field(inside):
        kind = "parameters"
    has_statements = kind in ("block", "body")
    items = _statements(inside) if has_statements else _entries(inside)
    is_padded = has_statements or kind == "record"
    closing.tight = not (is_padded and inside)
    if not inside:
        return Group(kind, opening, items, closing, 2, bool(closing.comments))
    first_word(inside[0]).tight = not is_padded
    has_final_comma = is_comma(inside[-1])
    breaks = (
        has_final_comma
        or kind == "block"
        or (kind == "body" and len(items) > 1)
        or bool(first_word(inside[0]).comments or closing.comments)
        or must_break(inside)
    )
    # A final comma is left out of the width, so that adding one changes no other choice.
    return Group(kind, opening, items, closing, 1 + sum(map(width, inside)) - has_final_comma + width(closing), breaks)


def _is_field(parts: list[Part]) -> bool:
    return isinstance(parts[1], Word) and parts[1].text == ":"


def _statements(parts: list[Part]) -> list[list[Part]]:
    statements: list[list[Part]] = []
    for part in parts:
        if not statements or first_word(part).starts_statement:
            statements.append([])
        statements[-1].append(part)
    return statements


def _entries(parts: list[Part]) -> list[list[Part]]:
    entries: list[list[Part]] = [[]]
    for part in parts:
        entries[-1].append(part)
        if is_comma(part):
            entries.append([])
    return [entry for entry in entries if entry]
