"""What to show in each file."""

from lsprotocol import types

from pipec.lsp.documents import Documents
from pipec.lsp.positions import Places
from pipec_compiler.workspace import in_source_order
from pipec_grammar.diagnostic import Diagnostic

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


def diagnostics_by_uri(documents: Documents, places: Places) -> dict[str, list[types.Diagnostic]]:
    """The diagnostics of the open sources and of all that they read. An open source with none has an empty list."""
    shown: dict[str, list[types.Diagnostic]] = {buffer.uri: [] for buffer in documents.sources}
    found = [each for buffer in documents.sources for each in documents.workspace.check(buffer.path)]
    for each in in_source_order(found):
        shown.setdefault(places.uri(each.span), []).append(published(each, places))
    return shown


def published(found: Diagnostic, places: Places) -> types.Diagnostic:
    related = [types.DiagnosticRelatedInformation(places.location(each.span), each.message) for each in found.related]
    return types.Diagnostic(
        range=places.range(found.span),
        message=f"{found.message}\nhelp: {found.help}",
        severity=_SEVERITIES[found.severity],
        code=found.code.id,
        source="pipec",
        related_information=related or None,
    )
