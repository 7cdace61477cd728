"""Triggers, and what came of an event, as lines of text."""

from collections.abc import Iterable

from pipec.api.triggers import Firing, Listed, Switched, Triggers
from pipec.render.text import Paint, Style, harmless, table

_STYLES: dict[str, Style] = {
    "completed": "green",
    "failed": "red",
    "refused": "red",
    "missed": "yellow",
    "dropped": "yellow",
}


def firing_line(firing: Firing) -> str:
    outcome = " ".join(filter(None, (firing.status.replace("_", " "), firing.run_id)))
    return harmless(": ".join(filter(None, (outcome, firing.file, firing.trigger, firing.reason))))


def trigger_lines(found: Triggers) -> list[str]:
    rows = [("LINE", "TRIGGER", "OVERLAP", "QUEUED", "NEXT")]
    for each in found.triggers:
        upcoming = "off" if found.on and not each.on else each.next_tick or ""
        rows.append((str(each.line), harmless(each.name), each.overlap, str(each.queued), upcoming))
    return table(rows)


def history_lines(triggers: Iterable[Listed], paint: Paint) -> list[str]:
    lines = []
    for trigger in (each for each in triggers if each.history):
        rows = []
        for each in trigger.history:
            outcome: str = each.run_status or each.status
            painted = paint(outcome, _STYLES[outcome]) if outcome in _STYLES else outcome
            details = f"{each.cause}: {each.reason}" if each.reason else each.cause
            rows.append((f"  {each.at[:19].replace('T', ' ')}", painted, each.run_id or "-", harmless(details)))
        lines += ["", paint(harmless(f"Line {trigger.line}: {trigger.name}"), "bold"), *table(rows)]
    return lines


def switch_line(switched: Switched, line: int | None = None) -> str:
    which = f"triggers of {switched.file} are" if line is None else f"trigger at line {line} of {switched.file} is"
    return harmless(f"The {which} {'on' if switched.on else 'off'}.")
