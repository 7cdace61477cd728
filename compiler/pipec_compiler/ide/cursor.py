"""Where the cursor stands in a declaration that may be half-typed. It goes by tokens, as there may be no tree."""

from pathlib import Path

from pipec_compiler.ide import pipeline_text
from pipec_grammar import syntax
from pipec_grammar.keywords import BODIES, FLAGS, LINE_KEYWORDS
from pipec_grammar.source import Source
from pipec_grammar.tokens import CLOSING, Token, scan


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
        self._lines: list[pipeline_text.Line] = []
        if self.keyword == "pipeline" and self.body is not None:
            self._lines = pipeline_text.split(_tokens(self.source.text[self.start : self.end]), self.body)
            around = (x for x in self._lines if x.start < len(self.before) <= x.start + len(x.words))
            self.line = next((each.start for each in around if each.words != ["}"]), None)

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
    def is_in_body(self) -> bool:
        if self.keyword != "pipeline" or self.body is None:
            return self.body is not None and bool(self.open) and self.keyword in BODIES
        passed = (
            each for each in self._lines if each.start + len(each.words) < len(self.before) + (each.words == ["}"])
        )
        return sum(each.opens_block - (each.words == ["}"]) for each in passed) >= 0

    @property
    def subject(self) -> str:
        """What a test runs."""
        return "".join(self.words[4:5])

    @property
    def brackets(self) -> list[int]:
        """The open brackets of the current statement, or with no body of the declaration."""
        first = self.line if self.line is not None else 0 if self.body is None else len(self.words)
        return open_brackets(self.words, first)

    @property
    def with_list(self) -> tuple[str, str, int] | None:
        """In `KEYWORD NAME with …`: those two words, and where the list starts."""
        first = self.line or 0
        if "with" not in self.words[first + 2 :]:
            return None
        at = self.words.index("with", first + 2)
        return self.words[at - 2], self.words[at - 1], at + 1

    @property
    def follows_branch(self) -> bool:
        """Whether the block of an `if` has just been closed."""
        headers: list[list[str]] = []
        closed: list[str] = []
        for line in (each for each in self._lines if each.start < len(self.before)):
            closed = headers.pop() if line.words == ["}"] and headers else []
            headers += [line.words] if line.opens_block else []
        return "if" in closed[:2]

    def arguments(self, first: int) -> list[list[str]]:
        """The words from an index up to the cursor, split at the commas outside their own brackets."""
        found: list[list[str]] = [[]]
        depth = 0
        for word in self.words[first:]:
            depth += (word in CLOSING) - (word in CLOSING.values())
            if word == "," and depth == 0:
                found.append([])
            else:
                found[-1].append(word)
        return found

    @property
    def follows_value(self) -> bool:
        """Whether what stands before could be complete as it is."""
        last = self.before[-1]
        if last.kind == "word":
            previous = "".join(self.words[-2:-1])
            is_operand = previous in _OPERATORS or previous in (".", "(", "[", "if")
            return last.text not in _LEADING or (is_operand and not (last.starts_line and last.text in LINE_KEYWORDS))
        return last.kind != "symbol" or last.text in ")]};"

    def closed(self) -> dict[Path, str]:
        """The file with this declaration's body closed before the current line."""
        assert self.body is not None
        cut = self.before[self.body].span.end if self.line is None else self.before[self.line].span.start
        return self._with(self.source.text[self.start : self.start + cut] + "}")

    def mended_pipeline(self) -> tuple[dict[Path, str], int]:
        """The file with this pipeline's unfinished statements cut down, and where the current one then starts."""
        assert self.body is not None and self.line is not None
        current = next(each for each in self._lines if each.start == self.line)
        before, rest = pipeline_text.mended(self._lines, current, len(self.statement), is_sound=not self.is_broken)
        head = self.source.text[self.start : self.start + self.before[self.body].span.end] + before
        return self._with(head + rest), self.start + len(head)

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
            if token.text in keywords and self.words[at - 1] not in _OPERATORS and len(self.open) == 1:
                self.line = at


def open_brackets(words: list[str], first: int = 0) -> list[int]:
    found: list[int] = []
    for at in range(first, len(words)):
        if words[at] in CLOSING:
            found.append(at)
        elif words[at] in CLOSING.values() and found:
            found.pop()
    return found


_OPERATORS = frozenset("= == != < <= > >= + - * / % ! && || ?? ? : , in -> or with".split())  # noqa: SIM905
_CLAUSES = "in with when returns key data each run from as backoff concurrency"
_LEADING = {*_CLAUSES.split(), *LINE_KEYWORDS}.difference(FLAGS)


def _tokens(text: str) -> list[Token]:
    return scan(Source("", text)).tokens[:-1]
