"""Starts the server, and handles the notifications that keep its documents current."""

import logging
import sys
from contextlib import redirect_stdout

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from pipec.lsp.features import add_features
from pipec.lsp.session import Session


def serve() -> int:
    """Gives the exit status that the protocol asks for."""
    session = Session()
    session.feature(types.INITIALIZED)(_initialized)
    session.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    session.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    session.feature(types.TEXT_DOCUMENT_DID_SAVE)(_saved)
    session.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    session.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_changed_on_disk)
    add_features(session)
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_no_refusal)
    messages = sys.stdout.buffer
    # A package that offers a stage may print while it is imported.
    with redirect_stdout(sys.stderr):
        session.start_io(sys.stdin.buffer, messages)
    return 0 if session.protocol.is_shut_down else 1


def _is_no_refusal(record: logging.LogRecord) -> bool:
    """pygls logs a traceback for every error reply, even for a rename that is refused."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


def _initialized(session: Session, params: types.InitializedParams) -> None:
    if session.folders:
        session.documents.folder = session.folders[0]
    session.keep_following_disk()
    if session.capability("workspace.did_change_watched_files.dynamic_registration"):
        # Only a new module needs the editor's word: every other file has been tried, so it is followed on disk.
        watcher = types.FileSystemWatcher("**/*.py", types.WatchKind.Create)
        options = types.DidChangeWatchedFilesRegistrationOptions([watcher])
        registration = types.Registration("modules", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        session.client_register_capability(types.RegistrationParams([registration]))


def _opened(session: Session, params: types.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    session.documents.open(document.uri, document.language_id, document.text, document.version)
    session.check_soon(document.uri)


def _changed(session: Session, params: types.DidChangeTextDocumentParams) -> None:
    document = params.text_document
    for change in params.content_changes:
        session.documents.change(document.uri, change.text, document.version)
    session.check_soon(document.uri)


def _saved(session: Session, params: types.DidSaveTextDocumentParams) -> None:
    session.documents.workspace.invalidate(session.documents.path(params.text_document.uri))
    session.check_soon()


def _closed(session: Session, params: types.DidCloseTextDocumentParams) -> None:
    session.documents.close(params.text_document.uri)
    session.check_soon()


def _changed_on_disk(session: Session, params: types.DidChangeWatchedFilesParams) -> None:
    for change in params.changes:
        session.documents.workspace.invalidate(session.documents.path(change.uri))
    session.check_soon()
