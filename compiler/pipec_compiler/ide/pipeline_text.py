"""The statements of a pipeline that may be half-typed, and a version of it that parses.

The parser gives up on a whole declaration. Here its tokens are split at the words that start statements, and each
statement that does not parse is cut down to what it declares. So `use Align(u.sample, u.` becomes
`use Align(u.sample)`, and the checker can still say which nodes and loops there are, and of what types.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from pipec_grammar.keywords import BODIES
from pipec_grammar.parser.parse import parse_file
from pipec_grammar.source import Source
from pipec_grammar.tokens import CLOSING, Token

_HEADERS = ("for", "if", "else", "parallel")
_STARTS = (*BODIES["pipeline"][1], "else")
_BEFORE_OPERAND = (*_STARTS, "in", "as")
# No program has this name, so it has no type and no ports.
_UNKNOWN = "__unfinished__"


class Line(Struct):
    """A statement, a block's header without its brace, or a `}`. `start` is the index of its first token."""

    start: int
    words: list[str]
    opens_block: bool = False


def split(tokens: Sequence[Token], body: int) -> list[Line]:
    """`body` is the index of the pipeline's opening brace."""
    lines: list[Line] = []
    line: Line | None = None
    brackets: list[str] = []
    for at in range(body + 1, len(tokens)):
        text = tokens[at].text
        if text == "}" and "{" not in brackets:
            lines.append(Line(at, [text]))
            line = None
        elif text == ";":
            line = None
        elif text == "{" and line and line.words[0] in _HEADERS and _opens_block(tokens, at):
            line.opens_block, line = True, None
        elif line is None or _starts_statement(tokens, at, bool(brackets)):
            lines.append(line := Line(at, [text]))
            brackets = []
        else:
            line.words.append(text)
            if text in CLOSING:
                brackets.append(text)
            elif text in CLOSING.values():
                # A closing bracket also closes those that were left open inside it.
                while text in map(CLOSING.get, brackets) and CLOSING[brackets.pop()] != text:
                    pass
        if line is None:
            brackets = []
    return lines


def mended(lines: Sequence[Line], current: Line, typed: int, *, is_sound: bool) -> tuple[str, str]:
    """The body's text before the `current` statement, and from it on. The cursor follows `typed` of its words."""
    parts: list[str] = []
    # For each open block, whether it is written. A `parallel` changes no name, and may not be empty.
    blocks: list[bool] = []
    cut = 0
    for line in lines:
        if line.words == ["}"]:
            parts += "}" * (bool(blocks) and blocks.pop())
            continue
        if line is current:
            cut = len(parts)
        is_block = line.words[0] in ("for", "if", "else")
        if line.words[0] == "parallel":
            text = ""
        elif is_sound and line is not current:
            text = " ".join(line.words)
        else:
            text = next(filter(_parses, _versions(line.words, typed if line is current else None)), "")
        parts.append(text + (" {" if line.opens_block else " {}") * (is_block and bool(text)))
        if line.opens_block:
            blocks.append(is_block and bool(text))
    parts += "}" * (sum(blocks) + 1)
    return "\n".join(["", *parts[:cut], ""]), "\n".join(parts[cut:])


def _starts_statement(tokens: Sequence[Token], at: int, is_in_brackets: bool) -> bool:
    token, previous = tokens[at], tokens[at - 1]
    if token.text not in _STARTS or (previous.text, token.text) == ("else", "if"):
        return False
    if token.starts_line:
        following = tokens[at + 1].text if at + 1 < len(tokens) else ""
        return following not in ("=", ",", ")", ".", "->")
    return not is_in_brackets and (previous.text == "parallel" or _ends_value(previous))


def _opens_block(tokens: Sequence[Token], at: int) -> bool:
    """In a header, a brace may also start a map literal."""
    following = tokens[at + 1] if at + 1 < len(tokens) else None
    if _ends_value(tokens[at - 1]) or tokens[at - 1].text in ("else", "parallel"):
        return True
    return following is not None and (following.text in _STARTS or (following.text == "}" and following.starts_line))


def _ends_value(token: Token) -> bool:
    return token.text in CLOSING.values() if token.kind == "symbol" else token.text not in _BEFORE_OPERAND


def _versions(words: list[str], typed: int | None) -> Iterator[str]:
    """Texts that could stand for a statement, the fullest first. What the cursor is in is always taken out."""
    if typed is None:
        yield " ".join(words)
    head = words[:typed]
    alias = " ".join(words[words.index("as") :][:2]) if "as" in words[2:] else ""
    match head:
        case ["use", *_] if "->" in head:
            yield f"{' '.join(head[: head.index('->')])} -> {_UNKNOWN}"
        case ["use", name, "(", *arguments]:
            commas = [at for at, word in enumerate(arguments) if word == ","]
            for end in (*commas[:-4:-1], 0):
                yield f"use {name}({' '.join(arguments[:end])}) {alias}"
            yield f"use {name}()"
        case ["use", name, *_]:
            yield f"use {name} -> {_UNKNOWN}"
        case ["let", name, *_]:
            yield f"let {name} = {_UNKNOWN}"
        case ["for", name, *_]:
            clauses = [at for at, word in enumerate(head) if word in ("key", "concurrency") and head[at - 1] != "."]
            yield from (f"{' '.join(head[:at])} {alias}" for at in clauses)
            yield f"for {name} in {_UNKNOWN} {alias}"
        case ["return", *_]:
            yield f"return {_UNKNOWN}"
    if head[0] in ("for", "if", "else"):
        yield "if true"
    elif typed is not None:
        yield f"use {_UNKNOWN}"


def _parses(statement: str) -> bool:
    lead = "if true {} " if statement.startswith("else") else ""
    block = " {}" if statement.startswith(_HEADERS) else ""
    return not parse_file(Source("", f"pipeline P {{ {lead}{statement}{block} }}")).diagnostics
