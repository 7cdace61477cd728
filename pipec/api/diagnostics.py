"""Diagnostics as plain data, for callers and for JSON."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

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


class Diagnostic(Location, frozen=True, kw_only=True, omit_defaults=True):
    """A mistake or remark. `code` (`T0002`) and `name` (`graph.unknown_task`) are stable; `help` says what to do.

    In a graph that was given as data, `path` leads to the place, as in `nodes[2].stage`.
    """

    code: str
    name: str
    severity: compiler.Severity
    message: str
    help: str
    related: tuple[Related, ...]
    fix: Fix | None
    path: str | None = None
    other_fixes: tuple[Fix, ...] = ()

    def __str__(self) -> str:
        place = self.file if self.path is not None else f"{self.file}:{self.line}:{self.column}"
        return f"{place}: {self.severity}[{self.code}]: {self.message}"


class GraphInvalid(PipecError):
    """The refusal of a source or graph with errors. `found` keeps their source text, for a front end to show."""

    found: Sequence[compiler.Diagnostic] = ()

    @classmethod
    def of(cls, found: Sequence[compiler.Diagnostic], *, in_data: bool = False) -> "GraphInvalid":
        diagnostics = published_by_path(found) if in_data else [published(each) for each in found]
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
        other_fixes=tuple(map(_fix, found.other_fixes)),
        **_location(found.span),
    )


def published_by_path(found: Sequence[compiler.Diagnostic]) -> list[Diagnostic]:
    """For a graph that was given as data. Its caller never sees the JSON text that lines and columns count in."""
    from pipec_model.graph.json_spans import Places, path_text

    places, diagnostics = cache(Places), []
    for each in found:
        path = path_text(places(each.span.source).path_at(each.span.start))
        message = f"at `{path}`: {each.message}" if path else each.message
        diagnostics.append(replace(published(each), path=path, message=message))
    return diagnostics


def _fix(fix: compiler.Fix) -> Fix:
    return Fix(fix.title, fix.safe, tuple(Edit(text=edit.text, **_location(edit.span)) for edit in fix.edits))


def _location(span: Span) -> dict[str, Any]:
    line, column = span.source.position(span.start)
    end_line, end_column = span.source.position(span.end)
    return {"file": span.source.name, "line": line, "column": column, "end_line": end_line, "end_column": end_column}
