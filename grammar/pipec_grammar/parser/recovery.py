"""Finds the way through tokens that do not parse: where declarations and their lines start, and what they declare."""

from collections.abc import Sequence
from itertools import pairwise

from pipec_grammar.diagnostic import nearest_name
from pipec_grammar.expression import Name
from pipec_grammar.keywords import DECLARATIONS, LINE_KEYWORDS, starts_declaration
from pipec_grammar.tokens import Token


def next_declaration(tokens: Sequence[Token], first: int, failed: int) -> int:
    """Where to go on after the declaration at `first` failed at `failed`."""
    margin = tokens[first].column
    # The next declaration's keyword may have been taken for a name, just before the failure.
    for index in range(max(first + 1, failed - 1), len(tokens) - 1):
        if tokens[index].text not in DECLARATIONS and tokens[index - 1].text != "}":
            continue
        if starts_declaration(tokens, index):
            return index
        token, following = tokens[index], tokens[index + 1]
        if index < failed or token.kind != "word" or not token.starts_line or token.column > margin:
            continue
        if token.text in DECLARATIONS and following.text not in (":", ".", ",", "=") and following.kind != "STRING":
            return index
        if tokens[index - 1].text == "}" and token.text not in LINE_KEYWORDS and intended_keyword(token):
            return index
    return len(tokens) - 1


def next_line(tokens: Sequence[Token], keywords: Sequence[str], start: int, end: int) -> int | None:
    """The first place from `start` where a line of a body surely begins."""
    for index in range(start, end):
        token = tokens[index]
        if token.kind != "word" or tokens[index + 1].text in (":", ".", ",", "=", "->", ")", ";"):
            continue
        leads = token.starts_line or token.text in ("use", "case") or tokens[index - 1].text in (";", "{")
        if leads and (token.text in keywords or _is_misspelt(token, tokens[index + 1], keywords)):
            return index
    return None


def _is_misspelt(word: Token, following: Token, keywords: Sequence[str]) -> bool:
    # `with` looks like `wait`, but goes on with the line above.
    if word.text == "with" or following.kind == "symbol" or following.text == "in" or following.starts_line:
        return False
    return nearest_name(word.text, keywords) is not None


def intended_keyword(token: Token) -> str:
    """The declaration's keyword that this token is, or is a slip for; otherwise empty."""
    if token.text in DECLARATIONS:
        return token.text
    return (token.kind == "word" and nearest_name(token.text, DECLARATIONS)) or ""


def declared_names(tokens: Sequence[Token]) -> tuple[str, tuple[Name, ...]]:
    """The keyword and the names of a declaration that does not parse."""
    head, *rest = tokens
    keyword = intended_keyword(head)
    if keyword == "import" or head.text == "from":
        words = [token for token in tokens if token.kind == "word"]
        if head.text == "from":
            words = words[next((at for at, word in enumerate(words) if word.text == "import"), len(words)) :]
        renamed = {word.span.start for word, following in pairwise(words) if following.text == "as"}
        names = (word for word in words[1:] if word.text not in ("as", "from") and word.span.start not in renamed)
        return "import", tuple(word.name for word in names)
    if keyword in ("persistent", "shared"):
        keyword, rest = "state", rest[1:] if len(rest) > 1 and rest[1].kind == "word" else rest
    if (
        keyword in ("on", "test")
        or head.kind != "word"
        or (head.text in LINE_KEYWORDS and keyword != "let")
        or not rest
    ):
        return keyword, ()
    if rest[0].kind == "word":
        return keyword, (rest[0].name,)
    if head.text in DECLARATIONS or rest[0].text not in ("(", "{", "->"):
        return keyword, ()
    # The keyword is missing, or has run into the name.
    glued = next((each for each in DECLARATIONS if head.text.startswith(each)), "")
    return glued, (Name(head.span, head.text.removeprefix(glued)),)
