"""The Pygments lexer for `.pipe`, found through the entry point `pygments.lexers`.

A keyword is an ordinary name wherever a name is expected. Without parsing, that can be told from its neighbours: it
follows an operator or a keyword that takes a name or an expression, or it comes before one of `:=.,)`.
"""

import re
from collections.abc import Iterator

from pygments.lexer import Lexer, RegexLexer, default
from pygments.lexers.python import PythonLexer
from pygments.lexers.shell import BashLexer
from pygments.lexers.templates import DjangoLexer, HtmlDjangoLexer
from pygments.token import Token, _TokenType

_LEADING_KEYWORDS = (
    "import|as|type|state|task|switch|map|filter|foreach|while|pipeline|use|case|when|stage|call|with|set|return|send|"
    "choices|key|data|concurrency|condition|limit|change|run|overlap|given|mock|returns|expect|in|let|for|if|needs|"
    "sleep|timeout|backoff|failed|completed|waiting|interrupted|missed"
)
_OTHER_KEYWORDS = (
    "from|persistent|shell|python|template|html|ask|fail|secret|wait|signal|retry|on|slots|idempotent|cache|always|or|"
    "parallel|schedule|message|test|fails|else|shared|temp|isolated|env|pip|conda|container|jitter|webhook|file|zone|"
    "catchup|settle"
)
_NOT_A_NAME = r"\b(?![ \t]*[:=,)]|\.)"
_BEFORE_STRING = r"\b(?=\s*[rR]?[\"'])"
# Any character past ASCII may go on a name, since `\w` lacks the combining marks.
_WORD = r"(?![rR][\"'])[^\W\d][\w\x80-\U0010ffff]*+"
_NAMES = [
    (r"(?:true|false|null)\b", Token.Keyword.Constant),
    (
        r"(?:Int|Float|Bool|Text|Json|File|Dir|Time|Duration|List|Map|Error)\b|(?:chan|queue|stream)(?=<)",
        Token.Keyword.Type,
    ),
    (_WORD + r"(?=\()", Token.Name.Function),
    (_WORD, Token.Name),
]
# Each form of string as its opening, its body and its closing. The closing may be missing from half-written text.
_STRINGS = [
    r'([rR]?""")((?s:.*?))("""(?!")|\Z)',
    r"([rR]''')((?s:.*?))('''|\Z)",
    r"(''')((?s:\\.|.)*?)('''|\Z)",
    r'([rR]")([^"\n]*)("?)',
    r"([rR]')([^'\n]*)('?)",
    r'(")((?:\\.|[^"\n])*+)("?)',
    r"(')((?:\\.|[^'\n])*+)('?)",
]

_Tokens = Iterator[tuple[int, _TokenType, str]]


def _embedded(language: type[Lexer]) -> list[object]:
    """Rules that hand the body of one string to another lexer."""

    def delegate(_: Lexer, string: re.Match[str]) -> _Tokens:
        opening, body, closing = string.groups()
        yield string.start(), Token.String, opening
        # Lexers count on a final newline. They also see our escapes undecoded, so their errors prove nothing.
        for at, kind, text in language().get_tokens_unprocessed(body + "\n"):
            if text := text[: len(body) - at]:
                yield string.start(2) + at, Token.String if kind in (Token.Error, Token.Other) else kind, text
        yield string.start(3), Token.String, closing

    return [(r"\s+", Token.Whitespace), *((form, delegate, "#pop") for form in _STRINGS)]


class PipeLexer(RegexLexer):
    """Pipelines for pipec, with the Python, bash and Jinja inside them."""

    name = "Pipe"
    aliases = ["pipe", "pipec"]  # noqa: RUF012
    filenames = ["*.pipe"]  # noqa: RUF012

    tokens = {  # noqa: RUF012
        "root": [
            (r"\s+", Token.Whitespace),
            (r"///(?!/).*", Token.Comment.Special),
            (r"//.*", Token.Comment.Single),
            *((form, Token.String) for form in _STRINGS),
            (f"python{_BEFORE_STRING}", Token.Keyword, "python"),
            (f"shell{_BEFORE_STRING}", Token.Keyword, "shell"),
            (f"html{_BEFORE_STRING}", Token.Keyword, "html"),
            (f"(?:template|ask|fail){_BEFORE_STRING}", Token.Keyword, "jinja"),
            (r"send\s+each\b(?=[ \t]*[\w\[(\"'])", Token.Keyword, "operand"),
            (f"(?:{_LEADING_KEYWORDS}){_NOT_A_NAME}", Token.Keyword, "operand"),
            (f"(?:{_OTHER_KEYWORDS}){_NOT_A_NAME}", Token.Keyword),
            *_NAMES,
            (r"0[xX][0-9a-fA-F]+|(?:\d*\.)?\d+(?:[eE][+-]?\d+|(?:ms|[smhd]|[kMGT]B|[KMGT]iB)\b)?", Token.Number),
            (r"->|&&|\|\||[=!<>]=?|\?\?|[-+*/%?@|]", Token.Operator, "operand"),
            (r"[:,.(\[]", Token.Punctuation, "operand"),
            (r"[)\]{};]", Token.Punctuation),
        ],
        "operand": [
            (r"[ \t]+", Token.Whitespace),
            *((pattern, kind, "#pop") for pattern, kind in _NAMES),
            default("#pop"),
        ],
        "python": _embedded(PythonLexer),
        "shell": _embedded(BashLexer),
        "jinja": _embedded(DjangoLexer),
        "html": _embedded(HtmlDjangoLexer),
    }
