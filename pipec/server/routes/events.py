"""Server-sent events. They say only that something changed, so a slow reader costs no memory."""

import asyncio
from collections.abc import AsyncIterator, Callable
from itertools import count

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from pipec.api.history import run_id_of
from pipec.server.access import ServedProject, Within
from pipec.server.routing import Routes
from pipec_model.errors import PipecError
from pipec_runtime.history import pages
from pipec_runtime.store import Store

MOST_STREAMS = 64
LOOK_SECONDS = 0.4
# A proxy closes a stream that stays silent.
_LOOKS_PER_HEARTBEAT = 40
_EVENTS = "text/event-stream"

routes = Routes()


@routes.add("GET /events", gives=_EVENTS)
def follow_events(request: Request, served_project: Within, run: str | None = None) -> StreamingResponse:
    """`pipelines`, `runs` (with questions), `triggers` or `state` when that changes; `run` when its steps may have."""
    changes = _changes(
        served_project, run and run_id_of(served_project.project, run, None), request.app.state.is_ending
    )
    return _CountedStream(changes, headers={"X-Accel-Buffering": "no"}, media_type=_EVENTS)


class _CountedStream(StreamingResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        streams = scope["app"].state.streams
        if len(streams) >= MOST_STREAMS:
            raise PipecError("server_busy", f"{MOST_STREAMS} event streams are open already; close one")
        streams.add(self)
        try:
            await super().__call__(scope, receive, send)
        finally:
            streams.remove(self)


async def _changes(
    served_project: ServedProject, run_id: str | None, is_ending: Callable[[], bool]
) -> AsyncIterator[str]:
    """Each event is also sent at the start, so that a reader misses nothing between a look and its stream."""
    known: dict[str, object] = {}
    with served_project.project.store() as store:
        for look in count(1):
            marks = await run_in_threadpool(_marks, store, served_project, run_id)
            for name in marks:
                if name not in known or known[name] != marks[name]:
                    yield f"event: {name}\ndata: {{}}\n\n"
            known = marks
            if look % _LOOKS_PER_HEARTBEAT == 0:
                yield ":\n\n"
            await asyncio.sleep(LOOK_SECONDS)
            if is_ending():
                return


def _marks(store: Store, served_project: ServedProject, run_id: str | None) -> dict[str, object]:
    marks: dict[str, object] = {"pipelines": list(served_project.catalogue.files)}
    try:
        marks["runs"], marks["state"] = pages.runs_mark(store), pages.state_mark(store)
        marks["triggers"] = pages.triggers_mark(store)
        if run_id:
            marks["run"] = pages.run_mark(store, run_id)
    except PipecError as fault:
        # The reader learns the cause when it looks.
        store.close()
        marks["runs"] = fault.message
    return marks
