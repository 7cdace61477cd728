"""Between the compiler's offsets and the protocol's positions.

A source has no byte order mark and counts code points. The editor's text may have one, and its columns count the
units of the encoding that was agreed.
"""

from collections.abc import Iterable
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from pipec.lsp.documents import Documents
from pipec_grammar.diagnostic import Edit
from pipec_grammar.source import Source, Span

_BOM = "\ufeff"


class Places:
    """It remembers how each file is open, so one serves only until the next edit."""

    def __init__(self, documents: Documents, codec: PositionCodec, *, versioned_edits: bool) -> None:
        self._documents = documents
        self._codec = codec
        self._versioned_edits = versioned_edits
        self._files: dict[str, _File] = {}

    def offset(self, source: Source, position: types.Position) -> int:
        """A position past the end of its line, or of the file, stands for that end."""
        last_line, _ = source.position(len(source.text))
        if position.line >= last_line:
            return len(source.text)
        at, units = source.offset(position.line + 1), self._indent(source, position.line)
        while units < position.character and at < len(source.text) and source.text[at] != "\n":
            units += self._codec.client_num_units(source.text[at])
            at += 1
        return at

    def position(self, source: Source, offset: int) -> types.Position:
        line, column = source.position(offset)
        before = source.text[offset - column + 1 : offset]
        units = len(before) if before.isascii() else self._codec.client_num_units(before)
        return types.Position(line - 1, self._indent(source, line - 1) + units)

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.source, span.start), self.position(span.source, span.end))

    def uri(self, span: Span) -> str:
        return self._file(span.source).uri

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri(span), self.range(span))

    def text_edit(self, edit: Edit) -> types.TextEdit:
        return types.TextEdit(self.range(edit.span), edit.text.replace("\n", self._file(edit.span.source).line_end))

    def workspace_edit(self, edits: Iterable[Edit]) -> types.WorkspaceEdit:
        changes: dict[str, list[types.TextEdit]] = {}
        for edit in edits:
            changes.setdefault(self.uri(edit.span), []).append(self.text_edit(edit))
        if not self._versioned_edits:
            return types.WorkspaceEdit(changes=changes)
        versions = {file.uri: file.version for file in self._files.values()}
        return types.WorkspaceEdit(
            document_changes=[
                types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, versions[uri]), in_file)
                for uri, in_file in changes.items()
            ]
        )

    def _indent(self, source: Source, line: int) -> int:
        return self._codec.client_num_units(_BOM) if line == 0 and self._file(source).has_bom else 0

    def _file(self, source: Source) -> "_File":
        if source.name not in self._files:
            self._files[source.name] = _File(source, self._documents)
        return self._files[source.name]


class _File:
    def __init__(self, source: Source, documents: Documents) -> None:
        buffer = documents.buffer(Path(source.name))
        self.uri = documents.uri(Path(source.name))
        self.version = buffer.version if buffer else None
        self.has_bom = buffer is not None and buffer.text.startswith(_BOM)
        self.line_end = "\r\n" if buffer and "\r\n" in buffer.text else "\n"
