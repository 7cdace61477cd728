"""The served triggers: their events, switches, queues and histories."""

from typing import Annotated, Any

from fastapi import Query
from msgspec import Struct

from pipec.api import triggers
from pipec.api.triggers import Cleared, Firing, PastFiring, Switched
from pipec.server.access import InProject, Sender, Within
from pipec.server.routing import Body, Limit, Routes

Number = Annotated[int | None, Query(ge=0, lt=2**63)]

routes = Routes()


class Switch(Body):
    """With `line`, only the trigger there is switched."""

    file: str
    on: bool
    line: int | None = None


class Fire(Body):
    """`line` chooses among several triggers of the pipeline."""

    file: str
    pipeline: str
    data: Any = None
    line: int | None = None


class Message(Body):
    name: str
    data: Any = None


class Firings(Struct):
    firings: list[Firing]


class History(Struct):
    firings: list[PastFiring]


@routes.add("PUT /triggers")
def switch_triggers(project: InProject, served_project: Within, body: Switch) -> Switched:
    return triggers.switch_triggers(project, served_project.file(body.file), body.on, body.line)


@routes.add("GET /triggers/history")
def trigger_history(
    project: InProject, served_project: Within, file: str, line: int, before: Number = None, limit: Limit = 100
) -> History:
    """The newest first. For the next page, give the last `number` as `before`."""
    return History(triggers.history_of(project, served_project.file(file), line, limit, before))


@routes.add("DELETE /triggers/queue")
def clear_queue(project: InProject, served_project: Within, file: str, line: int | None = None) -> Cleared:
    """Drop the queued events of the file's triggers, or of the one on that line."""
    return triggers.clear_queues(project, served_project.file(file), line)


@routes.add("POST /fire")
def fire_trigger(project: InProject, served_project: Within, by: Sender, body: Fire) -> Firings:
    served, roots = served_project.file(body.file), served_project.catalogue.roots
    return Firings(triggers.fire(project, served, body.pipeline, body.data, by, line=body.line, within=roots))


@routes.add("POST /messages")
def send_message(project: InProject, served_project: Within, by: Sender, body: Message) -> Firings:
    return Firings(triggers.send_message(project, body.name, body.data, by, within=served_project.catalogue.roots))
