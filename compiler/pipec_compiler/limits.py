"""What keeps the check of one file, a source or a graph, from running away."""

from typing import Any, NoReturn

from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.errors import MAX_MISTAKES, PAST_LIMIT
from pipec_grammar.source import Span
from pipec_model.values.conform import MAX_LITERAL_ELEMENTS, Literals, Mismatch
from pipec_model.values.types import Type

MAX_VARIABLE_USES = 2_000_000


class PastLimit(Exception):
    """The check cannot go on. The diagnostics already say so."""


class Limits:
    """Each method counts something that a small file can multiply, and may raise `PastLimit`."""

    def __init__(self, found: list[Diagnostic]) -> None:
        self._found = found
        self._literals = Literals()
        self.errors = self._uses = 0

    def report(self, diagnostic: Diagnostic) -> None:
        """Each error may search every name for a suggestion, and nobody reads hundreds."""
        self.errors += diagnostic.severity == "error"
        if self.errors > MAX_MISTAKES:
            self._stop(diagnostic.span, f"{MAX_MISTAKES} errors", "correct the others, and check again")
        self._found.append(diagnostic)

    def conform(self, literal: Any, type: Type, span: Span) -> Any:
        """Raises `Mismatch`."""
        try:
            return self._literals.conform(literal, type)
        except Mismatch:
            if self._literals.exhausted:
                excess = f"{MAX_LITERAL_ELEMENTS:,} elements in its literals and defaults"
                self._stop(span, excess, "keep large data in a file, or compute it in a task")
            raise

    def use_variables(self, count: int, span: Span) -> None:
        """A call uses all that its callee does, and reading `state` or `vars` whole uses every variable."""
        self._uses += count
        if self._uses > MAX_VARIABLE_USES:
            help = "read single variables, as in `state.name`, or keep related ones together in a record or a map"
            self._stop(span, f"{MAX_VARIABLE_USES:,} uses of variables by nodes", help)

    def _stop(self, span: Span, excess: str, help: str) -> NoReturn:
        message = f"this file has more than {excess}, so it was not checked to its end"
        self._found.append(PAST_LIMIT.at(span, message, help=help))
        raise PastLimit
