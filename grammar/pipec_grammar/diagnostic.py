"""What every check reports."""

from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Literal

from msgspec import Struct

from pipec_grammar.source import Span

Severity = Literal["error", "warning", "info"]

# The id of each `Code` that the checks loaded so far have declared.
DECLARED_CODES: set[str] = set()


class Label(Struct, frozen=True):
    """Another place that explains a diagnostic."""

    span: Span
    message: str


class Edit(Struct, frozen=True):
    span: Span
    text: str


class Fix(Struct, frozen=True):
    """A repair. It is `safe` when it cannot change the meaning."""

    title: str
    edits: tuple[Edit, ...]
    safe: bool = False


class Code(Struct, frozen=True):
    """A kind of mistake. It is declared beside the check that finds it."""

    id: str
    name: str
    severity: Severity = "error"

    def __post_init__(self) -> None:
        DECLARED_CODES.add(self.id)

    def at(
        self, span: Span, message: str, *, help: str, related: Iterable[Label] = (), fix: Fix | None = None
    ) -> "Diagnostic":
        return Diagnostic(self, self.severity, span, message, help, tuple(related), fix)

    def unknown(self, span: Span, message: str, name: str, known: Iterable[str], *, help: str) -> "Diagnostic":
        """Report a name that is not among `known`: offer the nearest of them, or else `help`."""
        nearest = nearest_name(name, known)
        if nearest is None:
            return self.at(span, message, help=help)
        fix = Fix(f"Change to `{nearest}`", (Edit(span, nearest),)) if span.text == name else None
        return self.at(span, message, help=f"did you mean `{nearest}`?", fix=fix)


class Diagnostic(Struct, frozen=True):
    code: Code
    severity: Severity
    span: Span
    message: str
    help: str
    related: tuple[Label, ...] = ()
    fix: Fix | None = None


Report = Callable[[Diagnostic], None]


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(found.severity == "error" for found in diagnostics)


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    from difflib import get_close_matches

    by_lower_case = {each.lower(): each for each in known}
    close = get_close_matches(name[:200].lower(), by_lower_case, n=1, cutoff=0.65)
    return by_lower_case[close[0]] if close else None


def listed(names: Iterable[str], last: str = "and", most: int = 12) -> str:
    """Names as a message shows them: "`a`, `b` and `c`"."""
    names = names if isinstance(names, Collection) else list(names)
    quoted = [f"`{name}`" for name in islice(names, most)]
    if len(names) > most:
        quoted[-1] = f"{len(names) - most + 1} more"
    return f"{', '.join(quoted[:-1])} {last} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)
