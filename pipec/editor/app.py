"""The editor's application."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from pipec.editor.routes import Editor, routes
from pipec.server.hosting import application_of

_PAGE = Path(__file__).with_name("page")


def application(editor: Editor) -> FastAPI:
    app = application_of(routes)
    app.state.editor = editor
    app.add_api_route("/", lambda: FileResponse(_PAGE / "index.html"))
    # The addresses mirror the folders, so that a module's imports mean the same to a browser and to the type check.
    app.mount("/editor/page", StaticFiles(directory=_PAGE))
    app.mount("/server/page", StaticFiles(packages=[("pipec.server", "page")]))
    return app
