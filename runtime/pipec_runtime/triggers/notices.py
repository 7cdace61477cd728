"""Giving the server a notice, and hearing what came of it. The server starts the runs, in its own environment."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipec_model.values.types import JSON, TEXT
from pipec_runtime.jobs.secrets import Secrets
from pipec_runtime.records.user import current_user, enclosing_run
from pipec_runtime.runs.reply import checked
from pipec_runtime.store import Store, events, triggers
from pipec_runtime.store.events import Event, Firing, Notice
from pipec_runtime.store.ownership import is_served

PATIENCE = 30.0
_LOOK_EVERY = 0.02


def event_for(store: Store, verb: str, data: Any, by: str | None, within: Iterable[Path] | None) -> Event:
    run_id = None if by else enclosing_run()
    return Event(
        data=checked(data, JSON, "the data"),
        time=time.time(),
        cause=f"{verb} by the run {run_id}" if run_id else f"{verb} by {by or current_user()}",
        chain=events.chain_of(store, run_id),
        within=None if within is None else [os.path.realpath(folder) for folder in within],
    )


def send(store: Store, notice: Notice) -> list[Firing]:
    """A notice that the server has not read when this returns or raises is never acted on."""
    checked(notice.subject, TEXT, "the name")
    unserved = [Firing("no_receiver", reason=f"no `pipec serve` is running on the store {store.home}")]
    if not is_served(store):
        return unserved
    # The server would refuse it too, but by then the notice has put the secret on the disk.
    names = triggers.secrets_of_receivers(store, notice.subject if notice.kind == "message" else None, notice.file)
    if problem := Secrets(names).objection(notice.event.data, "the data"):
        return [Firing("refused", reason=problem)]
    number, give_up = events.post(store, notice), time.monotonic() + PATIENCE
    try:
        while not events.is_answered(store, number) and is_served(store) and time.monotonic() < give_up:
            time.sleep(_LOOK_EVERY)
    finally:
        firings = events.take_back(store, number)
    if firings is None and is_served(store):
        raise store.unavailable(f"its server did not answer in {PATIENCE:.0f} seconds, so nothing was sent")
    return firings or unserved
