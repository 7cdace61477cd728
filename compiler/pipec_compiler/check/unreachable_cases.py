"""A case or a branch that an earlier one always takes the place of."""

from collections.abc import Iterable

from pipec_grammar.diagnostic import Code, Label, Report
from pipec_grammar.expression import Expression, Literal
from pipec_grammar.source import Span
from pipec_grammar.unparse import unparse

UNREACHABLE_CASE = Code("S0019", "switch.unreachable_case", "warning")


def check_order(cases: Iterable[tuple[Span, Expression | None]], what: str, report: Report) -> None:
    """Each comes with its condition, or None for an `else`. `what` is "case" or "branch"."""
    earlier: dict[str, Span] = {}
    for span, condition in cases:
        is_written = condition is not None and not (isinstance(condition, Literal) and condition.value is not True)
        text = unparse(condition) if condition and is_written else ""
        if first := earlier.get("true") or earlier.get(text):
            cause = "is always true" if "true" in earlier else "has the same condition"
            message = f"this {what} is never taken, because an earlier one {cause}"
            help = f"the first {what} that holds is taken: reorder them, change a condition, or remove one"
            report(UNREACHABLE_CASE.at(span, message, help=help, related=[Label(first, f"this {cause}")]))
        elif text and condition:
            earlier[text] = condition.span
