"""Parse a template so that every place in it is exact.

Jinja keeps only line numbers, but it copies them from tokens to nodes and errors without reading them. So its parser is
given tokens whose `lineno` is an offset into the text, and here a node's or syntax error's `lineno` is an offset too.
"""

from collections.abc import Iterator
from math import inf
from unicodedata import normalize

from jinja2 import TemplateSyntaxError, nodes
from jinja2.lexer import Lexer, TokenStream
from jinja2.parser import Parser

from pipec_model.values.jinja.environment import ENVIRONMENT

MAX_TEMPLATE_TOKENS = 100_000


def parse(text: str) -> nodes.Template:
    """Raises `TemplateSyntaxError`."""
    parser = Parser(ENVIRONMENT, "")
    parser.stream = TokenStream(_LEXER.wrap(_tokens(text)), None, None)
    tree = parser.parse()
    for node in tree.find_all(nodes.Node):
        if reason := _refusal(node):
            raise TemplateSyntaxError(reason, node.lineno)
    return tree


def _refusal(node: nodes.Node) -> str | None:
    match node:
        case nodes.Extends() | nodes.Include() | nodes.Import() | nodes.FromImport():
            return "a template cannot load another one"
        case nodes.Const() if node.value == inf:
            return "this number is too large for a `Float`"
        case nodes.EvalContextModifier(options=[option]) if not isinstance(option.value, nodes.Const):
            # Jinja would evaluate it while compiling.
            return "`autoescape` takes `true` or `false`"
    return None


class _Lexer(Lexer):
    def _normalize_newlines(self, value: str) -> str:
        """A file's line ends were settled when it was read, so a carriage return here was written as an escape."""
        return value


_LEXER = _Lexer(ENVIRONMENT)


def _tokens(text: str) -> Iterator[tuple[int, str, str]]:
    # The lexer would rewrite line ends, so it sees other white space in their place.
    lexed, offset = text.replace("\r", "\v"), 0
    try:
        for count, (_, kind, value) in enumerate(_LEXER.tokeniter(lexed, None)):
            if count == MAX_TEMPLATE_TOKENS:
                raise TemplateSyntaxError(f"its tags hold more than {count:,} words, symbols and spaces", offset)
            # The lexer drops the white space that `-` strips.
            start = max(lexed.find(value, offset), offset)
            offset = start + len(value)
            yield start, kind, normalize("NFC", value) if kind == "name" else text[start:offset]
    except TemplateSyntaxError as error:
        raise TemplateSyntaxError(error.message or "", offset) from None
