"""One editor's session: its documents, and the diagnostics that follow them."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from pipec.lsp.diagnostics import diagnostics_by_uri
from pipec.lsp.documents import Documents
from pipec.lsp.lifecycle import Lifecycle
from pipec.lsp.positions import Places

# Edits that queued up during a check arrive within this many seconds, and then share the next one.
_PAUSE = 0.002
# Many editors watch no files for a server, so it also looks for itself.
_DISK_INTERVAL = 1.0


class Session(LanguageServer):
    protocol: Lifecycle

    def __init__(self) -> None:
        # pygls would misplace a partial edit after a form feed or U+2028, so the editor sends whole texts.
        super().__init__("pipec", version("pipec"), types.TextDocumentSyncKind.Full, protocol_cls=Lifecycle)
        self.documents = Documents(Path.cwd())
        self._shown: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}
        self._check: asyncio.TimerHandle | None = None

    @property
    def folders(self) -> list[Path]:
        """The folders that the editor has open."""
        uris = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri]
        return [self.documents.path(uri) for uri in uris if uri]

    def capability(self, path: str) -> Any:
        """What the editor said of it, or None."""
        found: object = self.client_capabilities
        for name in path.split("."):
            found = getattr(found, name, None)
        return found

    def places(self) -> Places:
        versioned_edits = bool(self.capability("workspace.workspace_edit.document_changes"))
        return Places(self.documents, self.workspace.position_codec, versioned_edits=versioned_edits)

    def check_soon(self, edited: str | None = None) -> None:
        """The `edited` document's diagnostics are sent even if they stay the same, as the editor has moved them."""
        if edited in self._shown:
            self._shown[edited] = (-1, self._shown[edited][1])
        if self._check:
            self._check.cancel()
        self._check = asyncio.get_running_loop().call_later(_PAUSE, self._publish)

    def follow_disk(self) -> None:
        if self.documents.follow_disk():
            self.check_soon()

    def keep_following_disk(self) -> None:
        asyncio.get_running_loop().call_later(_DISK_INTERVAL, self.keep_following_disk)
        self.follow_disk()

    def _publish(self) -> None:
        if self.protocol.is_shut_down:
            return
        self.documents.follow_disk()
        versions = {buffer.uri: buffer.version for buffer in self.documents.sources}
        found = diagnostics_by_uri(self.documents, self.places())
        before, self._shown = self._shown, {uri: (versions.get(uri), each) for uri, each in found.items()}
        for uri in self._shown | before:
            if self._shown.get(uri) != before.get(uri):
                self.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri=uri, diagnostics=found.get(uri, []), version=versions.get(uri))
                )
