"""What every check reports."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import islice
from typing import Literal, get_args

from msgspec import Struct

from pipec_grammar.source import Span

Severity = Literal["error", "warning", "info"]

# The id of each `Code` that the checks loaded so far have declared.
DECLARED_CODES: set[str] = set()

_MOST_COMPARED, _NEIGHBOURS = 150, 10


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


class Unknown(Struct, frozen=True):
    """A name that stands for nothing, and the known ones that are `near` it, the likeliest first."""

    name: str
    span: Span
    near: tuple[str, ...]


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
        near, fix = near_names(name, known), None
        if near:
            help = f"did you mean `{near[0]}`?"
            fix = Fix(f"Change to `{near[0]}`", (Edit(span, near[0]),)) if span.text == name else None
        return Diagnostic(self, self.severity, span, message, help, fix=fix, unknown=Unknown(name, span, near))


class Diagnostic(Struct, frozen=True):
    """`fix` is the likeliest repair, and each of `other_fixes` would do in its place."""

    code: Code
    severity: Severity
    span: Span
    message: str
    help: str
    related: tuple[Label, ...] = ()
    fix: Fix | None = None
    other_fixes: tuple[Fix, ...] = ()
    unknown: Unknown | None = None

    @property
    def fixes(self) -> tuple[Fix, ...]:
        return (self.fix, *self.other_fixes) if self.fix else ()


Report = Callable[[Diagnostic], None]


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(found.severity == "error" for found in diagnostics)


def most_severe(diagnostics: Iterable[Diagnostic]) -> Diagnostic:
    """The first of equals."""
    return min(diagnostics, key=lambda found: get_args(Severity).index(found.severity))


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    return next(iter(near_names(name, known)), None)


def near_names(name: str, known: Iterable[str]) -> tuple[str, ...]:
    from difflib import get_close_matches

    name, (by_lower_case, forwards, backwards) = name[:200].lower(), _indexed(tuple(known))
    candidates = forwards
    if len(forwards) > _MOST_COMPARED:
        # Comparing two names is slow. A slip leaves the start or the end of a name as it was.
        candidates = [*{*_around(name, forwards), *(each[::-1] for each in _around(name[::-1], backwards))}]
    return tuple(by_lower_case[each] for each in get_close_matches(name, candidates, n=3, cutoff=0.65))


@lru_cache(maxsize=4)
def _indexed(names: tuple[str, ...]) -> tuple[dict[str, str], list[str], list[str]]:
    by_lower_case = {each.lower(): each for each in names}
    return by_lower_case, sorted(by_lower_case), sorted(each[::-1] for each in by_lower_case)


def _around(name: str, ordered: list[str]) -> list[str]:
    at = bisect_left(ordered, name)
    return ordered[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]


def listed(names: Iterable[str], last: str = "and", most: int = 12) -> str:
    """Names as a message shows them: "`a`, `b` and `c`"."""
    names = names if isinstance(names, Collection) else list(names)
    quoted = [f"`{name}`" for name in islice(names, most)]
    if len(names) > most:
        quoted[-1] = f"{len(names) - most + 1} more"
    return f"{', '.join(quoted[:-1])} {last} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)
