"""The application, and the process that serves it."""

import signal
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pipec.api.service import Service
from pipec.server.access import Reach
from pipec.server.connections import Listener
from pipec.server.errors import handle_refusal
from pipec.server.maintenance import Upkeep
from pipec.server.middleware import Access, Gate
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
from pipec_model.errors import PipecError

PARTING_SECONDS = 2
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
    reach: Reach,
    service: Service,
    access: Access,
    listener: Listener,
    log: Callable[[str], None],
    ready: Callable[[], None],
) -> None:
    """Until SIGTERM or Ctrl-C."""
    upkeep = Upkeep(reach, log)
    app = _application(reach, service, lambda: server.should_exit)

    async def each_second() -> None:
        listener.close_slow()
        await run_in_threadpool(upkeep.turn)

    config = uvicorn.Config(
        listener.timed(Gate(app, access)),
        # Another event loop would not accept through the listener's own method.
        loop="asyncio",
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        workers=1,
        timeout_graceful_shutdown=PARTING_SECONDS,
        # Uvicorn then calls it once a second.
        callback_notify=each_second,
        timeout_notify=0,
    )
    server: uvicorn.Server = uvicorn.Server(config)
    # Uvicorn raises the signal again once it has stopped, which would otherwise cut the clean-up short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    ready()
    server.run([listener])


def _application(reach: Reach, service: Service, is_ending: Callable[[], bool]) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.reach, app.state.is_ending, app.state.streams = reach, is_ending, set()
    app.state.service, app.state.upload_space = service, uploads.UploadSpace()
    for route in _ROUTES:
        route.add_to(app)
    for refusal in (PipecError, RequestValidationError, HTTPException):
        app.add_exception_handler(refusal, handle_refusal)
    app.add_api_route("/api/openapi.json", lambda: document(app, _ROUTES), include_in_schema=False)
    app.mount("/pictures", StaticFiles(packages=[("pipec.render.pictures", "page")]))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
