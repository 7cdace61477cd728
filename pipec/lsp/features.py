"""The requests that the server answers. Each is one query of the compiler, in the protocol's terms."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from pipec.filesystem import SOURCE_SUFFIX, files_under
from pipec.lsp.diagnostics import published
from pipec.lsp.session import Session
from pipec_compiler.edit.refactorings import refactorings
from pipec_compiler.edit.rename import Refused, renamable, rename
from pipec_compiler.ide import document_symbols, navigation
from pipec_compiler.ide.completion import complete
from pipec_compiler.ide.completion_items import Offer
from pipec_compiler.ide.signatures import signatures
from pipec_grammar.diagnostic import Edit
from pipec_grammar.format.formatter import format_source
from pipec_grammar.parser.parse import ParseError
from pipec_grammar.source import Span

# Typing one of these asks for completion only where a string names something.
_IN_STRINGS = ('"', "/", ":")


def add_features(session: Session) -> None:
    actions = types.CodeActionOptions([types.CodeActionKind.QuickFix, types.CodeActionKind.Refactor])
    features: list[tuple[str, Any, object]] = [
        (types.TEXT_DOCUMENT_HOVER, _hover, None),
        (types.TEXT_DOCUMENT_DEFINITION, _definition, None),
        (types.TEXT_DOCUMENT_REFERENCES, _references, None),
        (types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, _symbols, None),
        (types.TEXT_DOCUMENT_INLAY_HINT, _hints, None),
        (types.TEXT_DOCUMENT_FORMATTING, _format, None),
        (types.TEXT_DOCUMENT_COMPLETION, _complete, types.CompletionOptions([".", ">", *_IN_STRINGS])),
        (types.TEXT_DOCUMENT_SIGNATURE_HELP, _signatures, types.SignatureHelpOptions(["(", ","], ["="])),
        (types.TEXT_DOCUMENT_FOLDING_RANGE, _folds, None),
        (types.TEXT_DOCUMENT_PREPARE_RENAME, _prepare_rename, None),
        (types.TEXT_DOCUMENT_RENAME, _rename, None),
        (types.TEXT_DOCUMENT_CODE_ACTION, _actions, actions),
    ]
    for method, answer, options in features:
        session.feature(method, options)(_for_open_sources(session, answer))


class _Request:
    """The open source that a request is about."""

    def __init__(self, session: Session, path: Path) -> None:
        self.session = session
        self.path = path
        self.workspace = session.documents.workspace
        self.source = self.workspace.module(path).tree.source
        self.places = session.places()

    def offset(self, position: types.Position) -> int:
        return self.places.offset(self.source, position)

    def project_files(self) -> list[Path]:
        """The open sources and those in the editor's folders; for a file outside them, those beside it too."""
        folders = self.session.folders
        files = [buffer.path for buffer in self.session.documents.sources]
        if not any(self.path.is_relative_to(folder) for folder in folders):
            files += self.path.parent.glob(f"*{SOURCE_SUFFIX}")
        try:
            files += (file for folder in folders for file in files_under(folder) if file.suffix == SOURCE_SUFFIX)
        except OSError as error:
            raise Refused(f"cannot search {error.filename}: {error.strerror}") from None
        return files


def _for_open_sources(session: Session, answer: Any) -> Any:
    def handle(params: Any) -> Any:
        buffer = session.documents.buffer(session.documents.path(params.text_document.uri))
        if buffer is None or not buffer.is_source:
            return None
        session.follow_disk()
        try:
            return answer(_Request(session, buffer.path), params)
        except Refused as refusal:
            raise JsonRpcException(str(refusal), types.LSPErrorCodes.RequestFailed.value) from None

    return handle


def _hover(request: _Request, params: types.HoverParams) -> types.Hover | None:
    place = request.workspace, request.path, request.offset(params.position)
    mention, connection = navigation.mention_at(*place), navigation.connection_at(*place)
    markup = (request.session.capability("text_document.hover.content_format") or [types.MarkupKind.PlainText])[0]
    parts = []

    def code(text: str, language: str) -> str:
        return f"```{language}\n{text}\n```" if text and markup == types.MarkupKind.Markdown else text

    if mention:
        is_python = mention.symbol.kind == "function" and mention.symbol.span is not None
        parts += [code(mention.symbol.signature, "python" if is_python else "pipe"), mention.symbol.doc]
    if connection:
        parts.append(code(connection[1], "pipe"))
    span = mention.span if mention else connection and connection[0]
    if not (isinstance(span, Span) and any(parts)):
        return None
    return types.Hover(types.MarkupContent(markup, "\n\n".join(filter(None, parts))), request.places.range(span))


def _definition(request: _Request, params: types.DefinitionParams) -> types.Location | None:
    mention = navigation.mention_at(request.workspace, request.path, request.offset(params.position))
    return request.places.location(mention.symbol.span) if mention and mention.symbol.span else None


def _references(request: _Request, params: types.ReferenceParams) -> list[types.Location]:
    mention = navigation.mention_at(request.workspace, request.path, request.offset(params.position))
    if mention is None:
        return []
    spans = navigation.references(request.workspace, mention.symbol, request.project_files())
    wanted = (span for span in spans if params.context.include_declaration or span != mention.symbol.span)
    return [request.places.location(span) for span in wanted]


def _symbols(
    request: _Request, params: types.DocumentSymbolParams
) -> list[types.DocumentSymbol] | list[types.SymbolInformation]:
    def symbol(entry: document_symbols.Entry) -> types.DocumentSymbol:
        return types.DocumentSymbol(
            name=entry.name,
            kind=types.SymbolKind[_KINDS[entry.kind]],
            detail=entry.detail,
            range=request.places.range(entry.span),
            selection_range=request.places.range(entry.name_span),
            children=[symbol(child) for child in entry.children],
        )

    def flat(entry: document_symbols.Entry, container: str | None) -> Iterator[types.SymbolInformation]:
        location, kind = request.places.location(entry.span), types.SymbolKind[_KINDS[entry.kind]]
        yield types.SymbolInformation(location=location, name=entry.name, kind=kind, container_name=container)
        for child in entry.children:
            yield from flat(child, entry.name)

    entries = [entry for entry in document_symbols.outline(request.workspace, request.path) if entry.name]
    if request.session.capability("text_document.document_symbol.hierarchical_document_symbol_support"):
        return [symbol(entry) for entry in entries]
    return [each for entry in entries for each in flat(entry, None)]


def _folds(request: _Request, params: types.FoldingRangeParams) -> list[types.FoldingRange]:
    return [types.FoldingRange(first - 1, last - 1) for first, last in document_symbols.folds(request.source)]


def _hints(request: _Request, params: types.InlayHintParams) -> list[types.InlayHint]:
    start, end = request.offset(params.range.start), request.offset(params.range.end)
    hints = []
    for span, port in document_symbols.omitted_ports(request.workspace, request.path):
        if start <= span.end <= end:
            edit = request.places.text_edit(Edit(span.source.span(span.end, span.end), f".{port}"))
            hints.append(types.InlayHint(edit.range.end, edit.new_text, types.InlayHintKind.Parameter, [edit]))
    for span, name in document_symbols.unnamed_arguments(request.workspace, request.path):
        if start <= span.start <= end:
            position = request.places.position(span.source, span.start)
            hints.append(types.InlayHint(position, f"{name} =", types.InlayHintKind.Parameter, padding_right=True))
    return hints


def _format(request: _Request, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    source = request.source
    try:
        text = format_source(source)
    except ParseError:
        return None
    return [] if text == source.text else [request.places.text_edit(Edit(source.span(0, len(source.text)), text))]


def _complete(request: _Request, params: types.CompletionParams) -> list[types.CompletionItem]:
    offset = request.offset(params.position)
    # The space is missing after an arrow that was typed just now.
    lead = " " if request.source.text.endswith("->", 0, offset) else ""
    typed = params.context.trigger_character if params.context else None
    if typed == ">" and not lead:
        return []
    offers = complete(request.workspace, request.path, offset)
    if typed in _IN_STRINGS:
        offers = [offer for offer in offers if offer.replaces is not None]
    if not request.session.capability("text_document.completion.completion_item.snippet_support"):
        offers = [offer for offer in offers if not offer.snippet]
    items = [_item(offer, rank, lead) for rank, offer in enumerate(offers)]
    for item, offer in zip(items, offers, strict=True):
        if offer.replaces is not None:
            item.text_edit = request.places.text_edit(
                Edit(request.source.span(offset - offer.replaces, offset), item.label)
            )
    return items


def _signatures(request: _Request, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    found = signatures(request.workspace, request.path, request.offset(params.position))
    if not found:
        return None
    has_offsets = request.session.capability(
        "text_document.signature_help.signature_information.parameter_information.label_offset_support"
    )
    shown = []
    for each in found:
        # With offsets, `n: Int` is not mistaken for the end of `min: Int`.
        parameters = [
            types.ParameterInformation(
                (start, end) if has_offsets and each.label.isascii() else each.label[start:end], doc or None
            )
            for start, end, doc in each.parameters
        ]
        # An index past the end marks no parameter.
        active = len(parameters) if each.active is None else each.active
        shown.append(types.SignatureInformation(each.label, each.doc or None, parameters, active))
    chosen = next((at for at, each in enumerate(found) if each.active is not None), 0)
    return types.SignatureHelp(shown, chosen, shown[chosen].active_parameter)


def _item(offer: Offer, rank: int, lead: str) -> types.CompletionItem:
    return types.CompletionItem(
        label=offer.label,
        kind=types.CompletionItemKind[_KINDS[offer.kind]],
        detail=offer.detail or None,
        documentation=offer.doc or None,
        sort_text=f"{rank:06}",
        insert_text=offer.snippet or (lead + offer.label if lead else None),
        insert_text_format=types.InsertTextFormat.Snippet if offer.snippet else None,
    )


def _prepare_rename(request: _Request, params: types.PrepareRenameParams) -> types.Range:
    return request.places.range(renamable(request.workspace, request.path, request.offset(params.position)).span)


def _rename(request: _Request, params: types.RenameParams) -> types.WorkspaceEdit:
    offset, files = request.offset(params.position), request.project_files()
    return request.places.workspace_edit(rename(request.workspace, request.path, offset, params.new_name, files))


def _actions(request: _Request, params: types.CodeActionParams) -> list[types.CodeAction]:
    start, end, places = request.offset(params.range.start), request.offset(params.range.end), request.places
    kinds, actions = types.CodeActionKind, []

    def is_wanted(kind: types.CodeActionKind) -> bool:
        return not params.context.only or kind in params.context.only

    for found in request.workspace.check(request.path) if is_wanted(kinds.QuickFix) else ():
        if found.span.source is request.source and found.span.start <= end and start <= found.span.end:
            for fix in found.fixes:
                edit, fixed = places.workspace_edit(fix.edits), [published(found, places)]
                actions.append(types.CodeAction(fix.title, kinds.QuickFix, fixed, fix is found.fix, edit=edit))
    for each in refactorings(request.workspace, request.path, start, end) if is_wanted(kinds.Refactor) else ():
        actions.append(types.CodeAction(each.title, kinds.Refactor, edit=places.workspace_edit(each.edits)))
    return actions


# The protocol's name for each kind, among those that every editor must know. An outline's are also symbol kinds.
_KINDS = {
    "node": "Function",
    "pipeline": "Module",
    "record": "Class",
    "state": "Variable",
    "constant": "Constant",
    "block": "Namespace",
    "file": "File",
    "parameter": "Property",
    "output": "Field",
    "field": "Field",
    "variable": "Variable",
    "function": "Method",
    "stage": "Interface",
    "type": "Class",
    "keyword": "Keyword",
    "snippet": "Snippet",
}
