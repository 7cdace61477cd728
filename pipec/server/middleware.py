"""What every request passes before it reaches a route, and the headers that every reply gets."""

import secrets
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from msgspec import Struct
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipec.server.errors import refusal_reply
from pipec_model.errors import PipecError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:;"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Access(Struct):
    """`host` is where the server listens, and `public_hosts` are the names that a proxy gives it."""

    token: str
    host: str
    public_hosts: list[str]
    # Whether the user chose the token, and so need not be shown it.
    is_given: bool = False

    def check(self, path: str, headers: Headers) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_own(host):
            raise PipecError("origin_refused", f"this server is not `{host}`; if it is, give it that --public-host")
        if origin is not None and origin.lower().partition("://")[2] not in (host, *self.public_hosts):
            raise PipecError("origin_refused", f"a page at `{origin}` may not use this server")
        if path.startswith("/api/") and not self._has_token(headers.get("authorization", "")):
            raise PipecError("token_invalid", "send the server's token as `Authorization: Bearer TOKEN`")

    def _is_own(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if host in self.public_hosts or name in ("localhost", self.host.lower(), *self.public_hosts):
                return True
            # Another site can point its name at this server, but it cannot pass for an address.
            return ip_address(name).is_loopback or ip_address(self.host).is_unspecified
        return False

    def _has_token(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return secrets.compare_digest(token.encode(), self.token.encode()) and scheme.lower() == "bearer"


class AccessCheck:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        try:
            self._access.check(scope["path"], Headers(scope=scope))
        except PipecError as refusal:
            app = refusal_reply(refusal)
        await app(scope, receive, send_with_headers)
