"""Triggers, and what came of an event, as lines of text."""

from collections.abc import Iterable

from pipec.api.triggers import Firing, Listed, Switched
from pipec.render.text import harmless, table


def firing_line(firing: Firing) -> str:
    outcome = " ".join(filter(None, (firing.status.replace("_", " "), firing.run_id)))
    return harmless(": ".join(filter(None, (outcome, firing.file, firing.trigger, firing.reason))))


def trigger_lines(triggers: Iterable[Listed]) -> list[str]:
    rows = [
        (str(each.line), harmless(each.name), each.overlap, str(each.queued), each.next_tick or "") for each in triggers
    ]
    return table([("LINE", "TRIGGER", "OVERLAP", "QUEUED", "NEXT"), *rows])


def switch_line(switched: Switched) -> str:
    return harmless(f"The triggers of {switched.file} are {'on' if switched.on else 'off'}.")
