"""Which statements may be written more than once in a task or a loop."""

from collections.abc import Iterable

from pipec_compiler.check.context import INVALID_DECLARATION, Context
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label
from pipec_grammar.keywords import ACTIONS


def without_repeats(statements: Iterable[syntax.Statement], context: Context) -> list[syntax.Statement]:
    """The statements, less each one that competes with an earlier one, which is reported."""
    seen: dict[str, syntax.Statement] = {}
    kept = []
    for statement in statements:
        subject = _subject(statement)
        first = seen.setdefault(subject, statement)
        if first is statement or isinstance(statement, syntax.Send):
            kept.append(statement)
            continue
        if subject == "action":
            message = f"a task has one action, and this one already has `{first.keyword.text}`"
            help = "move one of them to a task of its own, and connect the two"
        else:
            message, help = f"`{subject}` is written twice", "remove one of them"
        related = [Label(first.keyword.span, "the first is here")]
        context.tolerate(INVALID_DECLARATION.at(statement.keyword.span, message, help=help, related=related))
    return kept


def _subject(statement: syntax.Statement) -> str:
    keyword = statement.keyword.text
    if keyword in ACTIONS:
        return "action"
    if isinstance(statement, syntax.Assign):
        return f"{keyword} {statement.namespace.text}.{statement.name.text}"
    if isinstance(statement, syntax.Textual):
        return f'{keyword} "{statement.text.value}"'
    return keyword
