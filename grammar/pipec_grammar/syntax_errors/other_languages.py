"""Habits from other languages that stop the parser. Each function gives a diagnostic if it knows the habit."""

from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.syntax_errors.error_context import ErrorContext, mistake

_OPERATORS = {"=": "==", "and": "&&", "or": "||", "&": "&&", "|": "||", "is": "==", "=>": ">="}


def foreign_operator(context: ErrorContext) -> Diagnostic | None:
    found, before = context.found, context.at(-1)
    if not context.in_expression:
        return None
    if before.text == "not":
        return mistake(before.span, "`not` is not an operator", "write `!`, as in `!(a in b)`", instead="!")
    if found.text == "not":
        return mistake(found.span, "`not` is not an operator", "write `!`, as in `!(a in b)`")
    if found.text == "if" or before.text == "if":
        keyword = found if found.text == "if" else before
        return mistake(keyword.span, "expressions have no `if`", "write `condition ? this : that`")
    if meant := _OPERATORS.get(found.text):
        return mistake(found.span, f"`{found.text}` is not an operator", f"write `{meant}`", instead=meant)
    return None


def foreign_expression(context: ErrorContext) -> Diagnostic | None:
    found, bracket = context.found, context.bracket.text if context.bracket else ""
    for at in (0, 1):
        if context.at(at - 1).text == "f" and context.at(at).kind == "STRING" and context.touches(at):
            help = 'join texts with `+`, as in `name + ".txt"`; a script or template reads its arguments by name'
            return mistake(context.at(at - 1).span, "there are no f-strings", help)
    if context.in_expression and found.text == "for" and bracket:
        return mistake(
            found.span, "expressions have no `for`", "write `items.map(x, x + 1)` or `items.filter(x, x > 0)`"
        )
    if context.in_expression and found.text == "," and bracket == "(":
        return mistake(found.span, "there are no tuples", 'write a list, or for named outputs `{"a": 1, "b": 2}`')
    return None


_BRANCH = "branch with a `switch`: declare `switch Check(n: Int) { case large when n > 9 }`, and `use Check.large -> A`"
_IN_PIPELINE = {
    **dict.fromkeys(("if", "else", "when"), _BRANCH),
    "for": "declare `foreach Each(items: List<Text>) {}` or a `map`, then `use Each.item -> A` and `use A -> Each.end`",
}
_IN_TASK = {
    **dict.fromkeys(("if", "when"), _BRANCH),
    **dict.fromkeys(("threads", "cpus", "cores"), "`slots 4` counts the task as four of `--jobs`"),
    **dict.fromkeys(
        ("env", "export"), "steps inherit the environment; to add to it, `export NAME=value` in the script"
    ),
}


def foreign_statement(context: ErrorContext) -> Diagnostic | None:
    found, before = context.found, context.at(-1)
    if context.in_task and found.text in ("true", "false") and before.text in ("cache", "idempotent", "always"):
        return mistake(found.span, f"`{before.text}` takes no value", "write it alone, or leave it out")
    owner, habits = ("task", _IN_TASK) if context.in_task else ("pipeline", _IN_PIPELINE if context.in_pipeline else {})
    if found.text in habits:
        return mistake(found.span, f"a {owner} has no `{found.text}`", habits[found.text])
    return None
