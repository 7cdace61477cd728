"""Diagnostics as plain data, for callers and for JSON."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from pipec_grammar import diagnostic as compiler
from pipec_grammar.source import Span
from pipec_model.errors import PipecError


class Location(Struct, frozen=True, kw_only=True):
    """Lines and columns count from 1, in code points, and the end is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


class Related(Location, frozen=True, kw_only=True):
    """Another place that explains a diagnostic."""

    message: str


class Edit(Location, frozen=True, kw_only=True):
    """Puts `text` in the place of what is there."""

    text: str


class Fix(Struct, frozen=True):
    """A repair. It is `safe` when it cannot change the meaning."""

    title: str
    safe: bool
    edits: tuple[Edit, ...]


class Diagnostic(Location, frozen=True, kw_only=True):
    """A mistake or remark. `code` (`T0002`) and `name` (`graph.unknown_task`) are stable; `help` says what to do."""

    code: str
    name: str
    severity: compiler.Severity
    message: str
    help: str
    related: tuple[Related, ...]
    fix: Fix | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.severity}[{self.code}]: {self.message}"


class GraphInvalid(PipecError):
    """The refusal of a source or graph with errors. `found` keeps their source text, for a front end to show."""

    found: Sequence[compiler.Diagnostic] = ()

    @classmethod
    def of(cls, found: Sequence[compiler.Diagnostic]) -> "GraphInvalid":
        diagnostics = [published(each) for each in found]
        first, *others = (each for each in diagnostics if each.severity == "error")
        refusal = cls("graph_invalid", f"{first} (and {len(others)} more)" if others else str(first), diagnostics)
        refusal.found = found
        return refusal


def published(found: compiler.Diagnostic) -> Diagnostic:
    return Diagnostic(
        code=found.code.id,
        name=found.code.name,
        severity=found.severity,
        message=found.message,
        help=found.help,
        related=tuple(Related(message=label.message, **_location(label.span)) for label in found.related),
        fix=None if found.fix is None else _fix(found.fix),
        **_location(found.span),
    )


def _fix(fix: compiler.Fix) -> Fix:
    return Fix(fix.title, fix.safe, tuple(Edit(text=edit.text, **_location(edit.span)) for edit in fix.edits))


def _location(span: Span) -> dict[str, Any]:
    line, column = span.source.position(span.start)
    end_line, end_column = span.source.position(span.end)
    return {"file": span.source.name, "line": line, "column": column, "end_line": end_line, "end_column": end_column}
