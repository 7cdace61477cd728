"""Sending events to a server's triggers, and listing and switching a file's."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from pipec.api.catalogue import Served, compile_served
from pipec.api.compile import read_file
from pipec.filesystem import Loader, invalid
from pipec.project import Project
from pipec_grammar.diagnostic import listed
from pipec_model.graph.triggers import Trigger
from pipec_model.schedules import next_tick
from pipec_runtime.records.run import local_time
from pipec_runtime.store import events, ownership
from pipec_runtime.store.events import Firing, Notice
from pipec_runtime.triggers.sending import event_for, send

__all__ = [
    "Firing",
    "Listed",
    "Switched",
    "Triggers",
    "fire",
    "is_served",
    "list_triggers",
    "send_message",
    "switch_triggers",
]


class Listed(Trigger, kw_only=True):
    queued: int
    next_tick: str | None


class Switched(Struct):
    file: str
    on: bool


class Triggers(Switched):
    triggers: list[Listed]


def send_message(
    project: Project, name: str, data: Any = None, by: str | None = None, *, within: Iterable[Path] | None = None
) -> list[Firing]:
    """What came of it for each trigger, or one `no_receiver`. With `within`, `data` leads to no path elsewhere."""
    with project.store() as store:
        return send(store, Notice("message", name, event_for(store, "sent", data, by, within)))


def fire(
    project: Project,
    file: Path | Served,
    pipeline: str,
    data: Any = None,
    by: str | None = None,
    *,
    line: int | None = None,
    within: Iterable[Path] | None = None,
) -> list[Firing]:
    """Fire the file's first trigger for that pipeline, or the one at `line`. The rest is as for `send_message`."""
    with project.store() as store:
        event = event_for(store, "fired", data, by, within)
        firings = send(store, Notice("fire", pipeline, event, store.file_key(_path_of(file)), line))
    # The server may have an earlier version, so the file is consulted only to explain why nothing fired.
    if firings[0].trigger is None:
        _require_trigger(_served(file), pipeline, line)
    return firings


def list_triggers(project: Project, file: Path | Served) -> Triggers:
    served, now = _served(file), time.time()
    with project.store() as store:
        key = store.file_key(served.path)
        on = events.is_on(store, key)
        found = [
            Listed(
                **asdict(each),
                queued=events.length_of(store, events.Queue(key, each.name)),
                next_tick=local_time(next_tick(each.subject, now)) if on and each.kind == "schedule" else None,
            )
            for each in served.triggers
        ]
    return Triggers(served.name, on, found)


def is_served(project: Project) -> bool:
    with project.store() as store:
        return ownership.is_served(store)


def switch_triggers(project: Project, file: Path | Served, on: bool) -> Switched:
    """A file with errors can be switched too, since its last good version may be serving."""
    with project.store() as store:
        events.switch(store, store.file_key(_path_of(file)), on)
    return Switched(file.name if isinstance(file, Served) else str(file), on)


def _served(file: Path | Served) -> Served:
    return file if isinstance(file, Served) else compile_served(file, Loader())


def _path_of(file: Path | Served) -> Path:
    if isinstance(file, Served):
        return file.path
    read_file(file, Loader())
    return file


def _require_trigger(served: Served, pipeline: str, line: int | None) -> None:
    if not any(each.pipeline == pipeline and line in (None, each.line) for each in served.triggers):
        has = listed(f"{each.pipeline} (line {each.line})" for each in served.triggers)
        place = "" if line is None else f" at line {line}"
        advice = f"its triggers run {has}" if has else "start it with `pipec run`"
        raise invalid(f"{served.name} has no trigger for `{pipeline}`{place}; {advice}")
