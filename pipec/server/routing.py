"""Routes whose bodies and replies are msgspec types, as the commands' are. FastAPI reads the path and the query."""

import inspect
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, get_args

from fastapi import Depends, FastAPI, Query, Request, Response, params
from msgspec import Struct, json, structs
from starlette.requests import ClientDisconnect

from pipec.filesystem import invalid
from pipec.server.errors import json_reply
from pipec.signatures import with_parameters
from pipec_grammar.diagnostic import listed
from pipec_model.errors import PipecError
from pipec_model.values.data import check_containers, quoted

API = "/api"
MAX_BODY_BYTES = 16 * 2**20
BYTES = "application/octet-stream"

Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Handler = Callable[..., Any]


class Body(Struct, forbid_unknown_fields=True):
    """The base of each request's body, so that a misspelt field is refused."""


class Route(Struct):
    """`takes` and `gives` are each a type, or the media type of what is not JSON."""

    method: str
    path: str
    status: int
    handler: Handler
    takes: Any
    gives: Any

    @property
    def is_api(self) -> bool:
        return self.path.startswith(f"{API}/")

    def add_to(self, app: FastAPI) -> None:
        # Other programs add parameters of their own to the address of a webhook or a probe.
        checks = [Depends(self._refuse_unknown_parameters)] if self.is_api else []
        app.add_api_route(self.path, self._endpoint(), methods=[self.method], dependencies=checks)
        if self.method == "GET" and not self.is_api:
            # Many uptime monitors probe with HEAD.
            app.add_api_route(self.path, self._endpoint(), methods=["HEAD"], include_in_schema=False)

    def _endpoint(self) -> Handler:
        """A plain handler runs on a thread, and so does the encoding of what it gives."""

        def reply(value: Any) -> Response:
            return value if isinstance(value, Response) else json_reply(value, self.status)

        async def in_the_loop(**given: Any) -> Response:
            return reply(await self.handler(**given))

        def on_a_thread(**given: Any) -> Response:
            return reply(self.handler(**given))

        parameters = [
            each.replace(annotation=Annotated[Any, Depends(self._read_body)]) if each.name == "body" else each
            for each in inspect.signature(self.handler).parameters.values()
        ]
        endpoint = in_the_loop if inspect.iscoroutinefunction(self.handler) else on_a_thread
        return with_parameters(endpoint, self.handler, parameters, Response)

    async def _refuse_unknown_parameters(self, request: Request) -> None:
        """With `name` misspelt, `DELETE /state` would forget every variable."""
        known = [
            name
            for name, type in self.handler.__annotations__.items()
            if name not in ("body", "return", *request.path_params)
            and type is not Request
            and not any(isinstance(note, params.Depends) for note in get_args(type))
        ]
        for name in request.query_params:
            if name not in known:
                raise invalid(f"this route has no query parameter {quoted(name)}; it takes {listed(known) or 'none'}")

    async def _read_body(self, request: Request) -> Any:
        data = b"".join([chunk async for chunk in bounded_body(request, MAX_BODY_BYTES)])
        try:
            check_containers(text := data.decode() or "{}")
            return json.decode(text, type=self.takes)
        except (ValueError, RecursionError) as error:
            fields = listed(field.encode_name for field in structs.fields(self.takes))
            raise invalid(f"cannot read the body: {error}. It is a JSON object, with the fields {fields}") from None


class Routes(list[Route]):
    """Those of the API are under `/api`, where a request needs the token."""

    def __init__(self, *, is_api: bool = True) -> None:
        super().__init__()
        self._prefix = API if is_api else ""

    def add(
        self, address: str, status: int = 200, *, takes: str | None = None, gives: Any = None
    ) -> Callable[[Handler], Handler]:
        """`address` is as in `GET /runs`. The parameter `body` and the result have the types of the two bodies."""
        method, path = address.split()

        def register(handler: Handler) -> Handler:
            types = handler.__annotations__
            self.append(
                Route(method, self._prefix + path, status, handler, types.get("body", takes), gives or types["return"])
            )
            return handler

        return register


async def bounded_body(request: Request, most: int) -> AsyncIterator[bytes]:
    """The bytes are counted as they come, since a chunked body states no length."""
    refusal = PipecError("too_large", f"the body is larger than {most:,} bytes, which is all that this route takes now")
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    size = 0
    try:
        async for chunk in request.stream():
            size += len(chunk)
            if size > most:
                raise refusal
            yield chunk
    except ClientDisconnect:
        raise invalid("the body was cut off") from None
