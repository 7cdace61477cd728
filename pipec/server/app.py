"""The application, and the process that serves it."""

from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from pipec.api.service import Service
from pipec.server.access import ServedProject
from pipec.server.connections import Listener
from pipec.server.hosting import application_of, host
from pipec.server.maintenance import Maintenance
from pipec.server.middleware import Access
from pipec.server.openapi import document
from pipec.server.routes import (
    events,
    files,
    forms,
    health,
    logs,
    metrics,
    pipelines,
    replies,
    runs,
    state,
    steps,
    triggers,
    uploads,
    webhooks,
)

_SUBJECTS = (
    pipelines,
    triggers,
    webhooks,
    runs,
    steps,
    logs,
    files,
    forms,
    uploads,
    replies,
    state,
    events,
    health,
    metrics,
)
_ROUTES = [route for each in _SUBJECTS for route in each.routes]


def serve(
    served_project: ServedProject,
    service: Service,
    access: Access,
    listener: Listener,
    log: Callable[[str], None],
    ready: Callable[[], None],
) -> None:
    """Until SIGTERM or Ctrl-C."""
    host(_application(served_project, service), access, listener, ready, Maintenance(served_project, log).turn)


def _application(served_project: ServedProject, service: Service) -> FastAPI:
    app = application_of(_ROUTES)
    app.state.served_project, app.state.streams = served_project, set()
    app.state.service, app.state.upload_space = service, uploads.UploadSpace()
    app.add_api_route("/api/openapi.json", lambda: document(app, _ROUTES), include_in_schema=False)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
