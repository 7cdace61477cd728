"""The routes of the editor's page. They are no public API: they change with the page."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from msgspec import field

from pipec.editor import trial
from pipec.editor.document import Document
from pipec.editor.layout import Graphviz
from pipec.editor.pipelines import Wire, wire_of
from pipec.editor.view import View, fix_of, view_of
from pipec.filesystem import invalid
from pipec.server.routing import Body, Routes
from pipec_compiler.edit.connections import fitting
from pipec_compiler.edit.draft import Draft
from pipec_compiler.edit.operations import Operation
from pipec_compiler.edit.rename import Refused

_POLL_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 20

routes = Routes()


class Editor:
    """One file, and what the server keeps for it. Requests come on several threads, and take turns."""

    def __init__(self, path: Path) -> None:
        self._document, self._turn = Document(path), threading.Lock()
        self._graphviz = Graphviz()
        self._shown: tuple[tuple[int, str], View] | None = None
        self.trial: trial.Trial | None = None

    def close(self) -> None:
        self._graphviz.close()
        if self.trial:
            self.trial.stop()

    @contextmanager
    def document(self) -> Iterator[Document]:
        with self._turn:
            try:
                yield self._document
            except Refused as refusal:
                raise invalid(str(refusal)) from None

    def view(self, pipeline: str) -> View:
        with self.document() as document:
            document.refresh()
            if not (self._shown and self._shown[0] == (document.revision, pipeline)):
                self._shown = (document.revision, pipeline), view_of(document, pipeline, self._graphviz)
            return self._shown[1]

    def revision(self) -> int:
        with self.document() as document:
            document.refresh()
            return document.revision


async def _editor_of(request: Request) -> Editor:
    editor: Editor = request.app.state.editor
    return editor


_Editing = Annotated[Editor, Depends(_editor_of)]


class _Action(Body):
    """`version` is that of the view which the user acted on."""

    version: str
    pipeline: str


class _Edit(_Action):
    operation: Operation


class _Fix(_Action):
    problem: int


class _Try(_Action):
    test: int | None = None
    inputs: dict[str, str] = field(default_factory=dict)


@routes.add("GET /view")
def show(editor: _Editing, pipeline: str = "") -> View:
    return editor.view(pipeline)


@routes.add("GET /revision")
async def wait_for_change(editor: _Editing, request: Request, after: int) -> int:
    """Answers once the revision is another, or after a while."""
    until = time.monotonic() + _LONGEST_WAIT_SECONDS
    while (revision := await run_in_threadpool(editor.revision)) == after and time.monotonic() < until:
        if request.app.state.is_ending() or await request.is_disconnected():
            break
        await asyncio.sleep(_POLL_SECONDS)
    return revision


@routes.add("GET /fitting")
def wires_that_fit(editor: _Editing, pipeline: str, node: str) -> list[Wire]:
    """Each wire that could be drawn from a node or to it."""
    with editor.document() as document:
        draft = Draft(document.workspace, document.path, pipeline)
        return [wire_of(draft, edge) for edge in fitting(draft, node)]


@routes.add("POST /edits")
def edit(editor: _Editing, body: _Edit) -> View:
    with editor.document() as document:
        document.perform(body.version, body.pipeline, body.operation)
    return editor.view(body.pipeline)


@routes.add("POST /fixes")
def apply_fix(editor: _Editing, body: _Fix) -> View:
    with editor.document() as document:
        document.expect(body.version)
        found = dict(enumerate(document.workspace.check(document.path))).get(body.problem)
        fix = found and fix_of(found, document.workspace.module(document.path))
        if not fix:
            raise invalid("that problem has no fix now")
        document.apply(body.version, fix.edits)
    return editor.view(body.pipeline)


@routes.add("POST /undo")
def undo(editor: _Editing, body: _Action) -> View:
    with editor.document() as document:
        document.undo(body.version)
    return editor.view(body.pipeline)


@routes.add("POST /redo")
def redo(editor: _Editing, body: _Action) -> View:
    with editor.document() as document:
        document.redo(body.version)
    return editor.view(body.pipeline)


@routes.add("POST /trial")
def start_trial(editor: _Editing, body: _Try) -> trial.Report:
    tests = editor.view(body.pipeline).tests
    if body.test is not None and not 0 <= body.test < len(tests):
        raise invalid(f"the file has no test {body.test}")
    test = None if body.test is None else tests[body.test]
    with editor.document() as document:
        document.expect(body.version)
        if editor.trial and editor.trial.report().status == "running":
            raise invalid("a try is under way; stop it first")
        request = trial.Request(str(document.path), test.pipeline if test else body.pipeline, body.test, body.inputs)
        editor.trial = trial.Trial(request, body.version, test.title if test else body.pipeline)
        return editor.trial.report()


@routes.add("GET /trial")
def show_trial(editor: _Editing) -> trial.Report | None:
    return editor.trial.report() if editor.trial else None


@routes.add("DELETE /trial")
def stop_trial(editor: _Editing) -> None:
    if editor.trial:
        editor.trial.stop()
