"""Parse a template so that every place in it is exact.

Jinja keeps only line numbers, but it copies them from tokens to nodes and errors without reading them. So its parser is
given tokens whose `lineno` is an offset into the text, and here a node's or syntax error's `lineno` is an offset too.
"""

from collections.abc import Iterator

from jinja2 import TemplateSyntaxError, nodes
from jinja2.lexer import TokenStream
from jinja2.parser import Parser

from pipec_model.values.jinja.environment import ENVIRONMENT


def parse(text: str) -> nodes.Template:
    """Raises `TemplateSyntaxError`."""
    parser = Parser(ENVIRONMENT, "")
    parser.stream = TokenStream(ENVIRONMENT.lexer.wrap(_tokens(text)), None, None)
    tree = parser.parse()
    for node in tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
        raise TemplateSyntaxError("a template cannot load another one", node.lineno)
    return tree


def _tokens(text: str) -> Iterator[tuple[int, str, str]]:
    offset = 0
    try:
        for _, kind, value in ENVIRONMENT.lex(text):
            # The lexer drops the white space that `-` strips, and rewrites line ends.
            start = max(text.find(value.partition("\n")[0], offset), offset)
            offset = start + len(value)
            yield start, kind, value
    except TemplateSyntaxError as error:
        raise TemplateSyntaxError(error.message or "", offset) from None
