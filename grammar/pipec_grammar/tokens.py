"""Text to tokens. Any text can be split: what is no token becomes a `bad` one, for the parser to refuse."""

import re

from msgspec import Struct

from pipec_grammar.diagnostic import Diagnostic, Edit, Fix
from pipec_grammar.errors import MAX_TOKENS, PAST_LIMIT, SYNTAX_ERROR, ParseError
from pipec_grammar.expression import Name
from pipec_grammar.source import Source, Span

DURATION = r"(?P<amount>[0-9]+(?:\.[0-9]+)?)(?P<unit>ms|s|m|h|d)"


class Token(Struct, gc=False):
    """`kind` is a group of the pattern below. `type` is the grammar's terminal, which the reader chooses."""

    kind: str
    text: str
    span: Span
    doc: str = ""
    type: str = ""

    @property
    def name(self) -> Name:
        return Name(self.span, self.text)

    @property
    def column(self) -> int:
        return self.span.source.position(self.span.start)[1]

    @property
    def starts_line(self) -> bool:
        text, at = self.span.source.text, self.span.start
        while at and text[at - 1] in " \t":
            at -= 1
        return at == 0 or text[at - 1] == "\n"


class Scan(Struct):
    """The tokens, closed by one of kind `end`, and what the comments say.

    `allowed` holds the codes of `// pipec: allow` comments by the offset of the token that they are about.
    """

    tokens: list[Token]
    allowed: dict[int, set[str]]
    diagnostics: list[Diagnostic]


def scan(source: Source) -> Scan:
    """Split a source. Raises ParseError only past the limit on tokens."""
    found = Scan([], {}, [])
    text, tokens, at = source.text, found.tokens, 0
    comments: list[Token] = []
    for _ in range(MAX_TOKENS):
        match = _TOKEN.match(text, at)
        assert match and match.lastgroup
        kind = match.lastgroup
        start, at = match.span(kind)
        if kind == "block":
            kind, at = _end_of_block(text, at)
        token = Token(kind, text[start:at], Span(source, start, at))
        if kind in ("comment", "foreign_comment"):
            comments.append(token)
            continue
        if comments:
            _read_comments(comments, token, found)
            comments = []
        tokens.append(token)
        if kind == "end":
            return found
    message = f"this file has more than {MAX_TOKENS:,} words and symbols"
    raise ParseError(PAST_LIMIT.at(source.span(0, 0), message, help="split it, and keep data in files of its own"))


# `\w` lacks the combining marks that decomposed accents and the scripts of South Asia are written with.
_LETTER = r"[\w\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]"
_TOKEN = re.compile(
    rf"""\s*+(?:
      (?P<block>[rR]?\"\"\")
    | (?P<STRING>[rR](?:'''(?s:.*?)'''|(?!''')'[^'\n]*+'|"[^"\n]*+")
        | '''(?:[^'\\]++|\\(?s:.)|'(?!''))*+''' | (?!''')'(?:[^'\\\n]++|\\.)*+' | "(?:[^"\\\n]++|\\.)*+")
    | (?P<unclosed>[rR]?["'].*)
    | (?P<word>[^\W\d]{_LETTER}*+)
    | (?P<comment>//.*)
    | (?P<foreign_comment>\#.*(?:\n[ \t]*+\#.*)*+ | /\*(?s:.*?)(?:\*/|\Z))
    | (?P<DURATION>{DURATION}(?!\w))
    | (?P<FLOAT>(?:[0-9]*+\.[0-9]++(?:[eE][+-]?[0-9]++)?|[0-9]++[eE][+-]?[0-9]++)(?!\w))
    | (?P<INT>(?:0[xX][0-9a-fA-F]++|[0-9]++)(?!\w|\.[0-9]))
    | (?P<symbol>->|&&|\|\||[=!<>]=|=(?!>)|[-+*/%!<>?:;,.@(){{}}\[\]])
    | (?P<bad>[0-9][\w.]*+|\|>|=>|[\u201c\u2018][^\u201d\u2019"'\n]*+.?|.)
    | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
_BLOCK_END = re.compile('"{3,5}')
_NEXT_DECLARATION = r"\n[ \t]*+(?:task|pipeline|switch) \w+ ?[({@-]"
_ALLOWANCE = r"//\s*pipec:\s*allow\b((?:[\s,]*[A-Z][0-9]{4}\b)+)"


def _end_of_block(text: str, start: int) -> tuple[str, int]:
    """A block left open would take the next one's opening for its end; it then stops at the next declaration."""
    closing = _BLOCK_END.search(text, start)
    if closing and not text.endswith(("shell ", "python ", "template ", "html ", "ask ", "fail "), 0, closing.start()):
        return "STRING", closing.end()
    declaration = re.compile(_NEXT_DECLARATION).search(text, start, closing.start() if closing else len(text))
    if declaration:
        return "unclosed", declaration.start()
    return ("STRING", closing.end()) if closing else ("unclosed", len(text))


def _read_comments(comments: list[Token], following: Token, found: Scan) -> None:
    doc = []
    for comment in comments:
        if comment.kind == "foreign_comment":
            found.diagnostics.append(_foreign_comment(comment))
        elif comment.text.startswith("///") and not comment.text.startswith("////"):
            doc.append(comment.text[3:].removeprefix(" ").rstrip())
        elif "pipec:" in comment.text and (allowance := re.match(_ALLOWANCE, comment.text)):
            subject = following if comment.starts_line else _first_of_line(found.tokens) or following
            found.allowed.setdefault(subject.span.start, set()).update(re.findall(r"\w{5}", allowance[1]))
    following.doc = "\n".join(doc)


def _first_of_line(tokens: list[Token]) -> Token | None:
    return next((token for token in reversed(tokens) if token.starts_line), None)


def _foreign_comment(comment: Token) -> Diagnostic:
    source, start = comment.span.source, comment.span.start
    marker, fix = "/*", None
    if comment.text.startswith("#"):
        rewritten = re.sub(r"(?m)^([ \t]*)#", r"\1//", comment.text)
        marker, fix = "#", Fix("Change to `//`", (Edit(comment.span, rewritten),))
    span = source.span(start, start + len(marker))
    return SYNTAX_ERROR.at(span, f"`{marker}` does not start a comment", help="comments start with `//`", fix=fix)
