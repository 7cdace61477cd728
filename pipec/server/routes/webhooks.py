"""Webhooks. They are outside `/api`, and each has a secret of its own in place of the token."""

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from msgspec import Struct

from pipec.server.routing import Routes, bounded_body
from pipec_runtime.store.firings import FiringStatus
from pipec_runtime.triggers.webhooks import MAX_WEBHOOK_BYTES, Credentials

routes = Routes(is_api=False)


class Receipt(Struct):
    """What came of the event for one trigger. The sender has no token, so it is not told of files and pipelines."""

    status: FiringStatus
    reason: str | None


class Receipts(Struct):
    firings: list[Receipt]


@routes.add("POST /hooks/{name}", 202, takes="application/json")
async def receive_webhook(request: Request, name: str) -> Receipts:
    """Send the trigger's secret as a bearer token, or sign the body with it in `X-Hub-Signature-256`."""
    body = b"".join([chunk async for chunk in bounded_body(request, MAX_WEBHOOK_BYTES)])
    headers = (request.headers.get(each, "").encode("latin-1") for each in ("authorization", "x-hub-signature-256"))
    firings = await run_in_threadpool(request.app.state.service.webhooks.receive, name, Credentials(*headers), body)
    return Receipts([Receipt(each.status, each.reason) for each in firings])
