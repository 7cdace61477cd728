"""What `pipec serve` and `pipec edit` do alike: the token, the application's frame, and running it."""

import os
import secrets
import signal
from collections.abc import Callable, Iterable

import uvicorn
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pipec.filesystem import invalid
from pipec.server.connections import Listener
from pipec.server.errors import handle_refusal
from pipec.server.middleware import Access, AccessCheck
from pipec.server.routing import Route
from pipec_model.errors import PipecError

PARTING_SECONDS = 2


def access_to(address: str, public_hosts: list[str]) -> Access:
    """With PIPEC_TOKEN, or else a new token. The variable is taken out, so that no run inherits it."""
    given = os.environ.pop("PIPEC_TOKEN", "").strip()
    if not (given.isascii() and given.isprintable()):
        raise invalid("PIPEC_TOKEN must be printable ASCII, since it is sent in a header")
    return Access(given or secrets.token_urlsafe(32), address, public_hosts, is_given=bool(given))


def page_address(listener: Listener, access: Access) -> str:
    address = f"http://{f'[{access.host}]' if ':' in access.host else access.host}:{listener.getsockname()[1]}/"
    return address if access.is_given else f"{address}#token={access.token}"


def application_of(routes: Iterable[Route]) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for route in routes:
        route.add_to(app)
    for refusal in (PipecError, RequestValidationError, HTTPException):
        app.add_exception_handler(refusal, handle_refusal)
    app.mount("/pictures", StaticFiles(packages=[("pipec.render.pictures", "page")]))
    return app


def host(
    app: FastAPI,
    access: Access,
    listener: Listener,
    ready: Callable[[], None],
    each_second: Callable[[], None] = lambda: None,
) -> None:
    """Until SIGTERM or Ctrl-C. A route that waits should watch `app.state.is_ending()`."""

    async def notify() -> None:
        listener.close_slow()
        await run_in_threadpool(each_second)

    config = uvicorn.Config(
        listener.timed(AccessCheck(app, access)),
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
        callback_notify=notify,
        timeout_notify=0,
    )
    server = uvicorn.Server(config)
    app.state.is_ending = lambda: server.should_exit
    # Uvicorn raises the signal again once it has stopped, which would otherwise cut the clean-up short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    ready()
    server.run([listener])
