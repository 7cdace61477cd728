"""A served `on file` trigger: it offers each settled file once for each path and content."""

import os
from itertools import islice

from pipec_model.errors import PipecError
from pipec_model.graph.triggers import DEFAULT_SETTLE_SECONDS
from pipec_model.values.types import FILE
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.store import triggers
from pipec_runtime.store.events import Event
from pipec_runtime.triggers.file_watcher import Arrival, FileWatcher, Pattern, stamp_of
from pipec_runtime.triggers.queues import TriggerQueue
from pipec_runtime.triggers.trigger import ServedTrigger


def pattern_of(served_trigger: ServedTrigger) -> Pattern:
    return Pattern(served_trigger.declared_in.parent, served_trigger.trigger.subject)


def refusal_of(path: str, confinement: Confinement) -> str | None:
    """Why a watched file may not start a run."""
    try:
        path.encode()
        confinement.check(path, FILE, "the file")
    except UnicodeError:
        return "the file's name is not UTF-8; rename it"
    except PipecError as refusal:
        return refusal.message
    return None


class FileArrivals:
    """A file that is refused is not marked as taken, so it is offered again after an edit or a restart."""

    def __init__(self, queue: TriggerQueue) -> None:
        self.queue = queue
        self._store = store = queue.server.store
        served_trigger, settle = queue.served_trigger, queue.served_trigger.trigger.settle
        folder, confinement = served_trigger.declared_in.parent, Confinement(queue.server.roots, store.home)
        taken = {(os.path.normpath(f"{folder}/{name}"), stamp) for name, stamp in triggers.taken_files(store, queue.id)}
        self._watcher = FileWatcher(
            pattern_of(served_trigger),
            DEFAULT_SETTLE_SECONDS if settle is None else settle,
            is_taken=lambda path, stamp: (path, stamp) in taken,
            refusal=lambda path: refusal_of(path, confinement),
        )

    def close(self) -> None:
        self._watcher.close()

    def turn(self, now: float) -> None:
        queue, ready = self.queue, self._watcher.ready
        if problem := self._watcher.problem:
            queue.server.log.write_seldom(f"{queue.served_trigger}: cannot watch its files: {problem}")
        if ready and (room := queue.room()) > 0:
            arrivals = list(islice(ready.copy(), room))
            with queue.server.transaction():
                for arrival in arrivals:
                    self._offer(arrival, now)
            for _ in arrivals:
                ready.popleft()

    def _offer(self, arrival: Arrival, now: float) -> None:
        queue, store = self.queue, self._store
        # If it has changed while it waited for room, the watcher will bring it again.
        if stamp_of(arrival.path) != arrival.stamp:
            return
        name, within = queue.served_trigger.watched_name(arrival.path), [str(root) for root in queue.server.roots]
        cause = f"{name.encode(errors='backslashreplace').decode()} arrived"
        event = Event(data=arrival.path, time=now, cause=cause, within=within, digest=arrival.digest)
        if arrival.digest is None:
            queue.turn_away(event, "refused", str(arrival.problem))
            return
        is_known = triggers.stamp_of_taken(store, queue.id, name, arrival.digest) is not None
        if is_known or queue.offer(event)[1].status not in ("refused", "no_receiver"):
            triggers.take_file(store, queue.id, name, arrival.digest, arrival.stamp)
