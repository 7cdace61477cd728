"""Text to tokens. Any text can be split: what is no token becomes a `bad` one, for the parser to refuse."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import Any
from unicodedata import normalize

from msgspec import Struct

from pipec_grammar.diagnostic import Diagnostic, Edit, Fix
from pipec_grammar.errors import MAX_MISTAKES, MAX_TOKENS, SYNTAX_ERROR, ParseError, too_large
from pipec_grammar.expression import Name
from pipec_grammar.source import Source, Span

DURATION = r"(?P<amount>[0-9]+(?:\.[0-9]+)?)(?P<unit>ms|s|m|h|d)"
SIZE = r"(?P<count>[0-9]+(?:\.[0-9]+)?)(?P<multiple>[kMGT]B|[KMGT]iB)"
CLOSING = {"(": ")", "[": "]", "{": "}"}
READ_BEFORE = "READ_BEFORE"


class Token(Struct, gc=False):
    """`kind` is a group of the pattern below, or `LONG_LIST`. `type` is the terminal that the parser chooses.

    `parsed` is the declaration or connection that was read from `length` tokens, starting with this one. It holds
    until one of them, or the one after them, is edited.
    """

    kind: str
    text: str
    span: Span
    doc: str = ""
    type: str = ""
    parsed: Any = None
    length: int = 0

    @property
    def name(self) -> Name:
        """An accent is the same name whether it is saved as part of its letter or after it."""
        return Name(self.span, normalize("NFC", self.text))

    @property
    def column(self) -> int:
        return self.span.source.position(self.span.start)[1]

    @property
    def starts_line(self) -> bool:
        text, at = self.span.source.text, self.span.start
        while at and (before := text[at - 1]) != "\n":
            if not before.isspace():
                return False
            at -= 1
        return True

    def characters(self) -> list["Token"]:
        """In `List<Int>= []`, the two characters of `>=` are two symbols."""
        source = self.span.source
        return [Token("symbol", each, source.span(at, at + 1)) for at, each in enumerate(self.text, self.span.start)]


class Scan(Struct):
    """The tokens, closed by one of kind `end`. `comments` are the comments that are mistakes or allowances."""

    tokens: list[Token]
    comments: list[Token]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        found = (_foreign_comment(each) for each in self.comments if each.kind == "foreign_comment")
        return list(islice(found, MAX_MISTAKES + 1))

    def allowances(self) -> Iterator[tuple[int, tuple[Name, ...]]]:
        """For each `// pipec: allow` comment: the offset of the token that it is about, and its codes."""
        for comment in self.comments:
            if allowance := re.match(_ALLOWANCE, comment.text):
                source, start = comment.span.source, comment.span.start
                subject = bisect_left(self.tokens, start, key=lambda token: token.span.start)
                if not comment.starts_line:
                    subject = next((at for at in reversed(range(subject)) if self.tokens[at].starts_line), subject)
                codes = re.compile(r"\w{5}").finditer(source.text, start + allowance.start(1), start + allowance.end(1))
                yield self.tokens[subject].span.start, tuple(Name(source.span(*code.span()), code[0]) for code in codes)


def scan(source: Source, *, long_lists: bool = True) -> Scan:
    """Split a source. Raises ParseError only past a limit on its size. Without `long_lists`, no list is one token."""
    comments: list[Token] = []
    if len(source.text) > MAX_TOKENS and _has_too_many_tokens(source.text, long_lists):
        raise too_many_tokens(source)
    return Scan(list(tokens_from(source, 0, comments, long_lists=long_lists)), comments)


def tokens_from(source: Source, at: int, comments: list[Token], *, long_lists: bool = True) -> Iterator[Token]:
    """The tokens after an offset at which one ends. Adds to `comments` as it goes."""
    text = source.text
    # Inside a string or block, each of these takes as much memory as a token.
    if text.count("\n") + text.count("\\") > MAX_TOKENS:
        raise too_large(source, f"has more than {MAX_TOKENS:,} lines and escapes")
    doc: list[str] = []
    next_token, span = _TOKEN.match, source.span
    for _ in range(MAX_TOKENS):
        match = next_token(text, at)
        assert match
        kind = match.lastgroup or ""
        start, at = match.span(kind)
        if (kind == "word" or (kind == "symbol" and text[start] != "[")) and not doc:
            yield Token(kind, text[start:at], span(start, at))
            continue
        if kind == "block":
            kind, at = _end_of_block(text, at)
        elif kind == "symbol" and text[start] == "[" and long_lists and (data := _LONG_LIST.match(text, start)):
            kind, at = "LONG_LIST", data.end()
        token = Token(kind, text[start:at], span(start, at))
        if kind in ("comment", "foreign_comment"):
            if token.text.startswith("///") and not token.text.startswith("////"):
                doc.append(token.text[3:].removeprefix(" ").rstrip())
            elif kind == "foreign_comment" or "pipec:" in token.text:
                comments.append(token)
            continue
        if doc:
            token.doc, doc = "\n".join(doc), []
        yield token
        if kind == "end":
            return
    raise too_many_tokens(source)


def _has_too_many_tokens(text: str, long_lists: bool) -> bool:
    """Counting takes a third of the time of making them, and no memory."""
    at = 0
    for _ in range(MAX_TOKENS):
        match = _TOKEN.match(text, at)
        assert match
        kind, at = match.lastgroup, match.end()
        if kind == "symbol":
            if text[at - 1] == "[" and long_lists and (data := _LONG_LIST.match(text, at - 1)):
                at = data.end()
        elif kind == "block":
            at = _end_of_block(text, at)[1]
        elif kind == "end":
            return False
    return True


def too_many_tokens(source: Source) -> ParseError:
    return too_large(source, f"has more than {MAX_TOKENS:,} words and symbols")


# `\w` lacks the combining marks: of decomposed accents and kana, of Hebrew and Arabic, and of South Asia's scripts.
_LETTER = r"[\w\u0300-\u036f\u3099\u309a\u0591-\u05c7\u064b-\u065f\u0900-\u109f\u1780-\u17d3]"
_FRACTION = r"[0-9]++(?:[eE][+-]?[0-9]++)?(?!\w)"
# The commonest kinds come first.
# A backslash takes the quote after it even in a `bad` token, or each such quote would search the text for its end.
_TOKEN = re.compile(
    rf"""\s*+(?:
      (?P<symbol>->|&&|\|\||\?\?|[=!<>]=|[=|](?!>)|[-+*%!<>?:;,@(){{}}\[\]]|/(?![/*])|\.(?!{_FRACTION}))
    | (?P<word>(?![rR]["'])[^\W\d]{_LETTER}*+)
    | (?P<block>[rR]?\"\"\")
    | (?P<STRING>[rR](?:'''(?s:.*?)'''|(?!''')'[^'\n]*+'|"[^"\n]*+")
        | '''(?:[^'\\]++|\\(?s:.)|'(?!''))*+''' | (?!''')'(?:[^'\\\n]++|\\.)*+' | "(?:[^"\\\n]++|\\.)*+")
    | (?P<unclosed>[rR]?["'].*)
    | (?P<comment>//.*)
    | (?P<foreign_comment>\#.*(?:\n[ \t]*+\#.*)*+ | /\*(?s:.*?)(?:\*/|\Z))
    | (?P<DURATION>{DURATION}(?!\w))
    | (?P<SIZE>{SIZE}(?!\w))
    | (?P<FLOAT>(?:[0-9]*+\.[0-9]++(?:[eE][+-]?[0-9]++)?|[0-9]++[eE][+-]?[0-9]++)(?!\w))
    | (?P<INT>(?:0[xX][0-9a-fA-F]++|[0-9]++)(?!\w|\.[0-9]))
    | (?P<bad>[0-9][\w.]*+|\|>|=>|\\[\\']|[\u201c\u2018][^\u201d\u2019"'\n]*+.?|.)
    | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
# A thousand or more plain numbers and strings, which JSON and CEL read alike. As one token they cost a twentieth.
_ITEM = r"""(?:-?(?:0|[1-9][0-9]{0,17}+)(?:\.[0-9]++)?+(?:[eE][+-]?[0-9]{1,2}+)?+|"[^"\\\x00-\x1f]*+")[ \t\n]*+"""
_LONG_LIST = re.compile(rf"\[[ \t\n]*+(?:{_ITEM},[ \t\n]*+){{1000,}}+(?:{_ITEM})?\]")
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


def _foreign_comment(comment: Token) -> Diagnostic:
    source, start = comment.span.source, comment.span.start
    marker, fix = "/*", None
    if comment.text.startswith("#"):
        rewritten = re.sub(r"(?m)^([ \t]*)#", r"\1//", comment.text)
        marker, fix = "#", Fix("Change to `//`", (Edit(comment.span, rewritten),))
    span = source.span(start, start + len(marker))
    return SYNTAX_ERROR.at(span, f"`{marker}` does not start a comment", help="comments start with `//`", fix=fix)
