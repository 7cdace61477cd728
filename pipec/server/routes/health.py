"""For supervisors and load balancers. It needs no token, so it tells no more than yes or no."""

from fastapi import Request, Response
from msgspec import Struct

from pipec.server.errors import json_reply
from pipec.server.routing import Routes

routes = Routes(is_api=False)


class Health(Struct):
    ok: bool


@routes.add("GET /healthz", gives=Health)
def check_health(request: Request) -> Response:
    """200 while the server fires its triggers and its store works, and 503 otherwise."""
    is_healthy = request.app.state.service.is_healthy()
    return json_reply(Health(is_healthy), 200 if is_healthy else 503)
