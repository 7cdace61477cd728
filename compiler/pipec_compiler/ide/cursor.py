"""Where the cursor stands in a declaration that may be half-typed. It goes by tokens, as there may be no tree."""

from pathlib import Path

from pipec_grammar import syntax
from pipec_grammar.keywords import BODIES, LINE_KEYWORDS
from pipec_grammar.source import Source
from pipec_grammar.tokens import CLOSING, Token, scan

_END = ("word",), ("word", ".", "word")
_CONNECTIONS = {*_END, *((*source, "->", *target) for source in _END for target in _END)}


class Cursor:
    """`before` holds the declaration's tokens up to the word being typed, and `open` the brackets still open there.

    `quoted` is the start of a string that holds the cursor. `line` is where the body's current line starts in `before`.
    """

    def __init__(self, tree: syntax.File, offset: int) -> None:
        self.source = tree.source
        self.offset = offset
        started = [each for each in tree.declarations if each.span.start < offset]
        self.start, self.end = (started[-1].span.start, max(started[-1].span.end, offset)) if started else (0, offset)
        self.is_broken = bool(started) and isinstance(started[-1], syntax.Broken)
        typed = self.source.text[self.start : offset]
        self.before = _tokens(typed)
        gap = typed[self.before[-1].span.end if self.before else 0 :]
        self.in_comment = "//" in gap.rpartition("\n")[2]
        self.quoted = self.before.pop().text if self.before and not gap and self.before[-1].kind == "unclosed" else None
        if self.quoted is None and self.before and not gap and self.before[-1].kind == "word":
            self.before.pop()
        self.starts_line = not self.before or "\n" in typed[self.before[-1].span.end :]
        self.words = [token.text for token in self.before]
        self.keyword = self.words[0] if self.words else ""
        self.open: list[int] = []
        self.body: int | None = None
        self.line: int | None = None
        for at in range(len(self.before)):
            self._follow(at)

    @property
    def last(self) -> str:
        return self.words[-1] if self.words else ""

    @property
    def name(self) -> str:
        return self.words[1] if len(self.words) > 1 else ""

    @property
    def statement(self) -> list[str]:
        return [] if self.line is None else self.words[self.line :]

    @property
    def follows_value(self) -> bool:
        """Whether what stands before could be complete as it is."""
        last = self.before[-1]
        if last.kind == "word":
            return last.text not in _LEADING or self.words[-2:-1] == ["."]
        return last.kind != "symbol" or last.text in ")]};"

    def closed(self) -> dict[Path, str]:
        """The file with this declaration's body closed before the current line."""
        assert self.body is not None
        cut = self.before[self.body].span.end if self.line is None else self.before[self.line].span.start
        return self._with(self.source.text[self.start : self.start + cut] + "}")

    def without_connection(self, member: str) -> dict[Path, str]:
        """The file with only this pipeline's other whole connections, and `member` among its nodes."""
        assert self.body is not None and self.line is not None
        text = self.source.text[self.start : self.end]
        tokens = _tokens(text)
        starts = [at for at in range(self.body + 1, len(tokens)) if _divides(tokens, at)]
        kept = [
            " ".join(token.text for token in tokens[first:last])
            for first, last in zip(starts, [*starts[1:], len(tokens)], strict=True)
            if first != self.line and tokens[first].text == "use" and _shape(tokens[first + 1 : last]) in _CONNECTIONS
        ]
        return self._with("\n".join([text[: self.before[self.body].span.end], *kept, f"use {member} }}"]))

    def _with(self, declaration: str) -> dict[Path, str]:
        text = self.source.text
        return {Path(self.source.name): f"{text[: self.start]}{declaration}\n{text[self.end :]}"}

    def _follow(self, at: int) -> None:
        token = self.before[at]
        if token.text in CLOSING:
            if token.text == "{" and not self.open and self.keyword in (*BODIES, "type"):
                self.body = at
            self.open.append(at)
        elif token.text in CLOSING.values() and self.open:
            self.open.pop()
        elif self.body is not None and self.keyword in BODIES and self.words[at - 1] != ".":
            keywords = (*BODIES[self.keyword][1], *(["run"] if self.keyword == "test" else []))
            is_operand = self.words[at - 1] in _OPERATORS and not (self.keyword == "pipeline" and token.starts_line)
            if token.text in keywords and not is_operand and (len(self.open) == 1 or self.keyword == "pipeline"):
                self.line = at


_OPERATORS = frozenset("= == != < <= > >= + - * / % ! && || ? : , in -> or with".split())  # noqa: SIM905
_LEADING = {"in", "with", "when", "returns", "key", "data", "each", "run", "from", *LINE_KEYWORDS} - {
    "idempotent",
    "cache",
    "always",
}


def _tokens(text: str) -> list[Token]:
    return scan(Source("", text)).tokens[:-1]


def _divides(tokens: list[Token], at: int) -> bool:
    return tokens[at].text in ("{", "}", ";") or (
        tokens[at].text in ("use", "parallel") and (tokens[at].starts_line or tokens[at - 1].text not in (".", "->"))
    )


def _shape(tokens: list[Token]) -> tuple[str, ...]:
    return tuple("word" if token.kind == "word" else token.text for token in tokens)
