"""Refusals as JSON, each under its HTTP status."""

from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from msgspec import Struct, json

from pipec.api.diagnostics import Diagnostic
from pipec.filesystem import invalid
from pipec_model.errors import PipecError

STATUSES = {
    "token_invalid": 401,
    "origin_refused": 403,
    "not_found": 404,
    "run_not_found": 404,
    "run_active": 409,
    "process_changed": 409,
    "file_changed": 409,
    "resume_not_allowed": 409,
    "outcome_unknown": 409,
    "ask_closed": 409,
    "too_large": 413,
    "input_invalid": 422,
    "graph_invalid": 422,
    "server_busy": 503,
    "store_unavailable": 503,
}


class Cause(Struct):
    code: str
    message: str


class Refusal(Struct, omit_defaults=True):
    error: Cause
    diagnostics: list[Diagnostic] = []


def json_reply(value: Any, status: int) -> Response:
    return Response(json.encode(value), status, media_type="application/json")


def refusal_reply(refusal: PipecError) -> Response:
    # A file's name may hold bytes that are not UTF-8.
    message = refusal.message.encode(errors="backslashreplace").decode()
    reply = json_reply(Refusal(Cause(refusal.code, message), refusal.diagnostics), STATUSES.get(refusal.code, 422))
    if refusal.code == "token_invalid":
        reply.headers["WWW-Authenticate"] = "Bearer"
    return reply


async def handle_refusal(request: Request, error: Exception) -> Response:
    """For our own refusals, a query that does not fit, and an address or method that no route has."""
    if isinstance(error, PipecError):
        return refusal_reply(error)
    if isinstance(error, RequestValidationError):
        return refusal_reply(invalid("; ".join(f"`{each['loc'][-1]}`: {each['msg']}" for each in error.errors())))
    message = f"there is no `{request.method} {request.url.path}`. Routes begin with /api: see /api/openapi.json"
    return refusal_reply(PipecError("not_found", message))
