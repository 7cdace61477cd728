"""An edit that makes a declaration parse, as a message with its fix."""

from collections.abc import Sequence

from msgspec import Struct

from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, Label
from pipec_grammar.errors import SYNTAX_ERROR
from pipec_grammar.source import Span
from pipec_grammar.syntax_errors.error_context import mistake, shown
from pipec_grammar.tokens import CLOSING, Token


class Repair(Struct):
    """`tokens` go before the token at `index`, or if it `replaces` that one, in its place. `word` is what was missing.

    With it the parser `reached` that index, which starts the next declaration if the repair `is_complete`.
    """

    index: int
    word: str
    tokens: list[Token]
    replaces: bool = False
    reached: int = 0
    is_complete: bool = False

    def applied(self, tokens: Sequence[Token], first: int, end: int) -> list[Token]:
        return [*tokens[first : self.index], *self.tokens, *tokens[self.index + self.replaces : end]]


def describe(repair: Repair, tokens: Sequence[Token]) -> Diagnostic:
    word, found, before = repair.word, tokens[repair.index], tokens[max(repair.index - 1, 0)]
    if len(repair.tokens) > 1:
        left, *_, right = repair.tokens
        meant = f"{left.text}{word}{' ' * (word in (':', ',', '{'))}{right.text}"
        return mistake(
            found.span,
            f"a {'space' if word == ' ' else f'`{word}`'} is missing in {shown(found)}",
            f"did you mean `{meant}`?",
            instead=meant,
        )
    if repair.replaces:
        problem = "is not a keyword" if found.type == "NAME" else "does not belong here"
        return mistake(found.span, f"{shown(found)} {problem}", f"did you mean `{word}`?", instead=word)
    if word in CLOSING.values():
        return _missing_closer(repair, tokens)
    if word in ("use", "let", "task", "pipeline") or (word in CLOSING and _opens_before(word, before, found)):
        gap = " " * (word.isalpha() or (word == "{" and found.kind == "word"))
        help = f"add `{word}`" + (f", or remove the `{CLOSING[word]}` that closes nothing" if word in CLOSING else "")
        return _insert(found.span, found.span.start, word + gap, f"expected `{word}` before {shown(found)}", help)
    is_tight = word in ",:<>" or (word in "([" and before.span.end == found.span.start)
    help = "add a comma" if word == "," else f"add `{word}`"
    if word == ":" and before.kind == found.kind == "word":
        help = f"write `{before.text}: {found.text}`"
    text = word if is_tight else f" {word}"
    text += " " * (word.isalpha() and before.span.end == found.span.start)
    return _insert(before.span, before.span.end, text, f"expected `{word}` after {shown(before)}", help)


def _opens_before(bracket: str, before: Token, found: Token) -> bool:
    """Whether the bracket belongs against what it holds, and not against what leads to it."""
    return not found.starts_line and (bracket == "{" or before.span.end < found.span.start)


def _missing_closer(repair: Repair, tokens: Sequence[Token]) -> Diagnostic:
    word, last = repair.word, tokens[repair.index - 1]
    opener = _open_bracket(tokens, repair.index)
    source, at = last.span.source, last.span.end
    text = f" {word}" if word == "}" and source.text.startswith(" ", opener.span.end) else word
    following = tokens[repair.index]
    if opener.span.line != last.span.line and (following.starts_line or following.kind == "end") and word != ")":
        # It gets a line of its own, after any comment on this one.
        line = source.line(opener.span.line)
        at = source.offset(source.position(at)[0]) + len(source.line(source.position(at)[0]))
        text = f"\n{line[: len(line) - len(line.lstrip())]}{word}"
    related = [Label(opener.span, f"this `{opener.text}` is never closed")]
    return _insert(last.span, at, text, f"expected `{word}` after {shown(last)}", f"add the missing `{word}`", related)


def _open_bracket(tokens: Sequence[Token], index: int) -> Token:
    depth = 0
    while depth >= 0:
        index -= 1
        depth += (tokens[index].text in CLOSING.values()) - (tokens[index].text in CLOSING)
    return tokens[index]


def _insert(span: Span, at: int, text: str, message: str, help: str, related: Sequence[Label] = ()) -> Diagnostic:
    fix = Fix(f"Add `{text.strip()}`", (Edit(span.source.span(at, at), text),))
    return SYNTAX_ERROR.at(span, message, help=help, related=related, fix=fix)
