"""Sending events to a server's triggers; listing, switching and clearing a file's."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from pipec.api.catalogue import Served, compile_served
from pipec.api.compile import read_file
from pipec.filesystem import Loader, invalid, refusing_faults
from pipec.project import Project
from pipec_grammar.diagnostic import listed
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import all_nodes
from pipec_model.graph.triggers import Trigger
from pipec_model.schedules import next_tick
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.jobs.secrets import require_secrets
from pipec_runtime.records.run import RunStatus, local_time
from pipec_runtime.store import Store, events, firings, ownership, runs, triggers
from pipec_runtime.store.events import Firing as Firing
from pipec_runtime.store.events import Notice
from pipec_runtime.store.firings import FiringStatus
from pipec_runtime.triggers.file_arrivals import pattern_of, refusal_of
from pipec_runtime.triggers.notices import event_for, send
from pipec_runtime.triggers.trigger import ServedTrigger

RECENT_FIRINGS = 10


class PastFiring(Struct):
    """An entry of a trigger's history. `time` is the event's, and `at` is when it came to its `status`."""

    number: int
    time: str
    at: str
    cause: str
    status: FiringStatus
    reason: str | None
    run_id: str | None
    run_status: RunStatus | None


class Listed(Trigger, kw_only=True):
    """`problem` says why the server cannot start its runs now. `history` has its latest firings, the newest first."""

    on: bool
    queued: int
    next_tick: str | None
    problem: str | None
    history: list[PastFiring]


class Switched(Struct):
    file: str
    on: bool


class Triggers(Switched):
    triggers: list[Listed]


class Cleared(Struct):
    file: str
    cleared: int


@refusing_faults()
def message(name: str, data: Any = None) -> list[Firing]:
    """Send a message, whose `data` is JSON data, to the triggers that `pipec serve` serves on this store.

    It gives what came of it for each trigger, or one `no_receiver`. A refusal raises `PipecError`.
    """
    return send_message(Project.at(), name, data)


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
        fired = send(store, Notice("fire", pipeline, event, store.file_key(_path_of(file)), line))
    # The server may have an earlier version, so the file is consulted only to explain why nothing fired.
    if fired[0].trigger is None:
        _require_trigger(_served(file), pipeline, line)
    return fired


def list_triggers(
    project: Project,
    file: Path | Served,
    confinement: Confinement | None = None,
    *,
    line: int | None = None,
    most: int = RECENT_FIRINGS,
) -> Triggers:
    """Only the server can tell a trigger's `problem`, which hangs on its environment. It gives its `confinement`."""
    served, now, found = _served(file), time.time(), []
    with project.store() as store:
        for served_trigger in served.served_trigger if line is None else _at_line(served, line):
            id, trigger = served_trigger.id_in(store), served_trigger.trigger
            on = triggers.is_on(store, id)
            ticks = on and trigger.kind == "schedule"
            found.append(
                Listed(
                    **asdict(trigger),
                    on=on,
                    queued=events.length_of(store, id),
                    next_tick=served_trigger.time_text(next_tick(trigger.subject, now, trigger.zone))
                    if ticks
                    else None,
                    problem=_problem(served_trigger, confinement) if confinement else None,
                    history=_history(store, served_trigger, most),
                )
            )
        return Triggers(served.name, triggers.file_is_on(store, store.file_key(served.path)), found)


def history_of(project: Project, file: Served, line: int, most: int, before: int | None) -> list[PastFiring]:
    with project.store() as store:
        return _history(store, _at_line(file, line)[0], most, before)


def source_problem(served_trigger: ServedTrigger, confinement: Confinement) -> str | None:
    """Why none of the trigger's events can reach it."""
    if served_trigger.trigger.kind == "webhook" and not served_trigger.webhook_secret():
        variable = served_trigger.trigger.secret
        return f"every request is refused, since the environment variable `{variable}` is unset or empty"
    if served_trigger.trigger.kind == "file" and refusal_of(
        os.path.join(root := pattern_of(served_trigger).root, "any"), confinement
    ):
        return f"every file is refused, since {root} is hidden or not in a served folder"
    return None


def is_served(project: Project) -> bool:
    with project.store() as store:
        return ownership.is_served(store)


def switch_triggers(project: Project, file: Path | Served, on: bool, line: int | None = None) -> Switched:
    """A whole file can be switched even if it has errors, since its last good version may be serving."""
    with project.store() as store:
        if line is None:
            triggers.switch_file(store, store.file_key(_path_of(file)), on, time.time())
        else:
            served = _served(file)
            chosen = _at_line(served, line)
            others = [each.id_in(store).name for each in served.served_trigger if each not in chosen]
            for served_trigger in chosen:
                triggers.switch_one(store, served_trigger.id_in(store), on, others, time.time())
    return Switched(_name_of(file), on)


def clear_queues(project: Project, file: Path | Served, line: int | None = None) -> Cleared:
    """Drop the queued events of a file's triggers, or of the one on that line."""
    with project.store() as store:
        if line is None:
            key = store.file_key(_path_of(file))
            ids = [each for each in events.busy_queues(store) if each.file == key]
        else:
            ids = [served_trigger.id_in(store) for served_trigger in _at_line(_served(file), line)]
        return Cleared(_name_of(file), sum(events.empty(store, each, "its queue was cleared") for each in ids))


def _at_line(served: Served, line: int) -> list[ServedTrigger]:
    found = [each for each in served.served_trigger if each.trigger.line == line]
    if not found:
        lines = listed(str(each.line) for each in served.triggers)
        advice = f"its triggers' lines are {lines}" if lines else "it has none"
        raise invalid(f"{served.name} has no trigger at line {line}; {advice}")
    return found


def _history(store: Store, served_trigger: ServedTrigger, most: int, before: int | None = None) -> list[PastFiring]:
    found = []
    for each in firings.latest(store, served_trigger.id_in(store), most, before):
        status = each.outcome
        # Its run may have been cleared.
        with suppress(PipecError):
            status = runs.find_run(store, each.run_id).status if each.run_id else None
        times = served_trigger.time_text(each.time), local_time(each.at)
        found.append(PastFiring(each.number, *times, each.cause, each.status, each.reason, each.run_id, status))
    return found


def _problem(served_trigger: ServedTrigger, confinement: Confinement) -> str | None:
    try:
        require_secrets(all_nodes(served_trigger.graph))
    except PipecError as refusal:
        return refusal.message
    return source_problem(served_trigger, confinement)


def _name_of(file: Path | Served) -> str:
    return file.name if isinstance(file, Served) else str(file)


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
