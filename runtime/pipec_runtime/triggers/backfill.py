"""Running a schedule's past ticks in this process, without a server."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec import Struct

from pipec_model.errors import PipecError
from pipec_model.schedules import ticks
from pipec_runtime.driver.attempt import Host
from pipec_runtime.history import queries
from pipec_runtime.options import Options
from pipec_runtime.records.run import Run
from pipec_runtime.records.user import current_user
from pipec_runtime.runs import resume, start
from pipec_runtime.store import Store, events, firings, triggers
from pipec_runtime.store.events import Event
from pipec_runtime.store.runs import find_run
from pipec_runtime.triggers.trigger import ServedTrigger


class Period(Struct):
    """A schedule's ticks from `start` up to but not including `end`."""

    served_trigger: ServedTrigger
    start: float
    end: float


class Tick(Struct):
    """`skipped` says why it is not to run."""

    served_trigger: ServedTrigger
    event: Event
    skipped: str | None


def ticks_to_fill(store: Store, periods: Sequence[Period], *, again: bool) -> Iterator[Tick]:
    """Oldest first. Each is looked up as it is asked for, since a server may run it meanwhile."""
    keys: set[tuple[str, str]] = set()
    for served_trigger, event in heapq.merge(*map(_events_in, periods), key=lambda each: each[1].time):
        skipped = None
        if not served_trigger.wants(event):
            skipped = "`when` does not hold"
        elif (key := served_trigger.key_of(event)) and (served_trigger.trigger.name, key) in keys:
            skipped = "an earlier tick had the same `key`"
        else:
            keys.update([(served_trigger.trigger.name, key)] if key else [])
            if not again and triggers.is_completed(store, served_trigger.id_in(store), event.time):
                skipped = "it has a completed run"
        yield Tick(served_trigger, event, skipped)


def run_tick(store: Store, tick: Tick, options: Options, host: Host) -> Run:
    """A tick that has an unfinished run gets no second one: that run is resumed if it was interrupted."""
    served_trigger, event, trigger = tick.served_trigger, tick.event, tick.served_trigger.id_in(store)
    cause = f"{event.cause}, backfilled by {current_user()}"

    def unfinished() -> str | None:
        return next((run.id for run in events.unfinished_runs(store, trigger) if run.tick == event.time), None)

    def recorded(run_id: str) -> None:
        if other := unfinished():
            raise PipecError("run_active", f"the tick {event.cause} has just been given the run {other}")
        events.note_run(store, trigger, run_id, event)
        firings.add(store, trigger, event.time, cause, "started", run_id=run_id)
        firings.trim(store, trigger)

    if earlier := unfinished():
        if find_run(store, earlier).status == "waiting":
            return queries.outcome_of(store, earlier)
        return resume.resume(store, earlier, resume.Request(rebuild=lambda *_: served_trigger.graph, host=host))
    return start.start(
        store,
        served_trigger.graph,
        served_trigger.inputs(event, store.home),
        folder=served_trigger.folder,
        file=served_trigger.source,
        options=options,
        host=host,
        by=f"{served_trigger.trigger.name}, {cause}",
        recorded=recorded,
    )


def _events_in(period: Period) -> Iterator[tuple[ServedTrigger, Event]]:
    served_trigger = period.served_trigger
    times = ticks(served_trigger.trigger.subject, math.ceil(period.start) - 1, served_trigger.trigger.zone)
    # As ticks that are caught up, they hold up a server's later ones, and `overlap restart` leaves them alone.
    return (
        (served_trigger, served_trigger.tick(time, caught_up=True))
        for time in takewhile(lambda time: time < period.end, times)
    )
