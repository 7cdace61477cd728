"""What keeps the check of one file, a source or a graph, from running away."""

from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.errors import MAX_MISTAKES, PAST_LIMIT
from pipec_grammar.source import Span
from pipec_model.values.conform import MAX_LITERAL_ELEMENTS


class TooManyMistakes(Exception):
    """The check cannot go on. The diagnostics already say so."""


def too_much_data(span: Span) -> Diagnostic:
    message = f"this file's literals and defaults come to more than {MAX_LITERAL_ELEMENTS:,} elements"
    return PAST_LIMIT.at(span, message, help="keep large data in a file, or compute it in a task")


class Mistakes:
    """Each error may search every name for a suggestion, and nobody reads hundreds."""

    def __init__(self, found: list[Diagnostic]) -> None:
        self._found = found
        self._errors = 0

    def report(self, diagnostic: Diagnostic) -> None:
        self._errors += diagnostic.severity == "error"
        if self._errors > MAX_MISTAKES:
            message = f"this file has more than {MAX_MISTAKES} errors, so it was not checked to its end"
            self._found.append(PAST_LIMIT.at(diagnostic.span, message, help="correct the others, and check again"))
            raise TooManyMistakes
        self._found.append(diagnostic)
