"""A run's progress: the running totals, and plain lines for a log."""

import time
from collections import Counter
from collections.abc import Callable

from pipec.render.runs import SKIP_REASONS, STATUS_STYLES, error_text, passes_text, status_counts
from pipec.render.text import Paint, counted, duration, harmless
from pipec.render.usage import job_text, status_word
from pipec_runtime.records.run import Progress, StepStatus

# Past these, a log gets only the totals, this often.
MOST_STEP_LINES = 400
MOST_FAILURE_LINES = 20
MOST_RETRY_LINES = 20
SECONDS_BETWEEN_TOTALS = 10


class Tally:
    """The steps under way, each with the time when it began, and counts of those that have ended."""

    def __init__(self) -> None:
        self.active: dict[str, tuple[Progress, float]] = {}
        self.ended: Counter[StepStatus] = Counter()
        self.retries = 0
        self._handled: dict[tuple[str, float | None], bool] = {}

    def add(self, change: Progress) -> bool:
        """Take in a change, and say whether it is more than a loop's count going up."""
        if change.status == "failed":
            # A failure is told again when it turns out to be handled.
            was_handled = self._handled.get(failure := (change.id, change.seconds))
            self._handled[failure] = change.handled
            if was_handled is not None:
                return change.handled != was_handled
        before = self.active.get(change.id)
        self.retries += max(change.attempts - max(before[0].attempts if before else 0, 1), 0)
        if change.status in ("pending", "running", "waiting"):
            self.active[change.id] = change, before[1] if before else time.monotonic()
        else:
            self.active.pop(change.id, None)
            self.ended[change.status] += 1
        if change.status == "running" and change.job and change.job.id is None and change.job.reason is None:
            # Its id follows in a moment.
            return False
        return before is None or _stage(before[0]) != _stage(change)

    def totals(self) -> str:
        counts = status_counts(self.ended + Counter(change.status for change, _ in self.active.values()))
        return f"{counts}, {counted(self.retries, 'retry', 'retries')}" if self.retries else counts


class LogProgress:
    """A line as each step starts and ends. Passes are summed up, but for the first failures, retries and notes."""

    def __init__(self, write: Callable[[str], None], paint: Paint) -> None:
        self._write, self._paint = write, paint
        self._tally = Tally()
        self._notes: set[str] = set()
        self._step_lines = self._failure_lines = self._retry_lines = 0
        self._last_written = time.monotonic()

    def __call__(self, change: Progress) -> None:
        is_news = self._tally.add(change)
        if is_news and change.status == "failed" and self._failure_lines < MOST_FAILURE_LINES:
            self._failure_lines += 1
            self._say(self._line(change))
        elif is_news and "[" not in change.id and self._step_lines < MOST_STEP_LINES:
            self._step_lines += 1
            self._say(self._line(change))
            if self._step_lines == MOST_STEP_LINES:
                self._say("From here on, only failures and totals are shown.")
        elif is_news and self._retry_lines < MOST_RETRY_LINES and (is_backing_off(change) or self._is_new_note(change)):
            self._retry_lines += 1
            self._say(self._line(change))
        elif time.monotonic() - self._last_written > SECONDS_BETWEEN_TOTALS:
            self._say(self._totals())

    def _is_new_note(self, change: Progress) -> bool:
        if change.note is None or change.note in self._notes:
            return False
        self._notes.add(change.note)
        return True

    def _say(self, line: str) -> None:
        self._write(line)
        self._last_written = time.monotonic()

    def _line(self, change: Progress) -> str:
        details = ", ".join(filter(None, [duration(change.seconds), *progress_details(change)]))
        word, style = status_word(change.status, change.job), STATUS_STYLES[change.status]
        if change.status == "failed" and change.handled:
            word, style = "handled", "yellow"
        elif change.status == "completed" and change.reused:
            word = "reused"
        status = self._paint(f"{word:<9}", style)
        return f"{status} {harmless(change.id)}" + (f" ({details})" if details else "")

    def _totals(self) -> str:
        loops = (change for change, _ in self._tally.active.values() if change.passes and "[" not in change.id)
        parts = [f"{harmless(loop.id)}: {passes_text(loop.passes, loop.total)}" for loop in loops]
        return "; ".join([f"so far    {self._tally.totals()}", *parts])


def _stage(change: Progress) -> tuple[object, ...]:
    return change.status, change.attempts, change.job, change.note


def is_backing_off(change: Progress) -> bool:
    return change.status == "waiting" and change.error is not None and change.note is None


def progress_details(change: Progress) -> list[str]:
    details = [change.reason and SKIP_REASONS[change.reason], passes_text(change.passes, change.total)]
    details.append(harmless(job_text(change.status, change.job)))
    details.append(harmless(change.note or ""))
    if is_backing_off(change):
        details.append(f"backing off after try {change.attempts}: {error_text(change.error)}")
    else:
        details += [f"try {change.attempts}" if change.attempts > 1 else "", error_text(change.error)]
    return [detail for detail in details if detail]
