"""Chooses each token's terminal by what the parser can take there, and says where a declaration ends.

That choice is what makes a keyword an ordinary name wherever a name is expected. Lark's own contextual lexer
would do it too, but it compiles a pattern for every state in each process, and recovery needs the tokens anyway.
"""

from collections.abc import Container
from functools import cache

from pipec_grammar.keywords import DECLARATIONS
from pipec_grammar.parser.tables import END, load_tables
from pipec_grammar.tokens import Token


@cache
def terminals() -> dict[str, str]:
    """Lark's name for each keyword and symbol."""
    return load_tables().terminals


def terminal_of(token: Token, following: Token, choices: Container[str]) -> str:
    terminal = terminals().get(token.text)
    if token.kind != "word":
        return terminal or token.kind
    if terminal is None or terminal not in choices or (token.text == "each" and not _starts_operand(following)):
        return "NAME"
    return terminal


def closes_type(token: Token, choices: Container[str]) -> bool:
    """In `List<Int>= []`, the two characters of `>=` are two symbols."""
    return token.text == ">=" and terminals()[">="] not in choices and terminals()[">"] in choices


def ends_declaration(previous: Token, token: Token, choices: Container[str]) -> bool:
    """Whether a declaration with no bracket open ends before `token`."""
    if END not in choices:
        return False
    # The choices after an expression are those of every place where one can stand, so they hold `on` and `let`.
    if token.text in DECLARATIONS:
        return True
    return (token.starts_line or previous.text == "}") and terminal_of(token, token, choices) not in choices


def _starts_operand(token: Token) -> bool:
    return token.kind != "symbol" or token.text in ("(", "[", "{", "-", "!")
