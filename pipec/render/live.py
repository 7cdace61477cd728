"""A run's progress on a terminal, redrawn in place."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from pipec.render.progress import Tally, progress_details
from pipec.render.text import duration, harmless
from pipec_runtime.record import Progress

MOST_STEPS_SHOWN = 10


@contextmanager
def live_progress(pipeline: str, terminal: TextIO) -> Iterator[Callable[[Progress], None]]:
    """Gives the function to tell of each change. Drawing has its own thread and pace, so steps never wait for it."""
    display = _Display(pipeline)
    with Live(
        console=Console(file=terminal),
        get_renderable=display.draw,
        refresh_per_second=8,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield display.add


class _Display:
    def __init__(self, pipeline: str) -> None:
        self._pipeline = harmless(pipeline)
        self._tally = Tally()
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._spinner = Spinner("dots", style="cyan")

    def add(self, change: Progress) -> None:
        with self._lock:
            self._tally.add(change)

    def draw(self) -> RenderableType:
        with self._lock:
            shown = list(islice(self._tally.active.values(), MOST_STEPS_SHOWN))
            hidden, totals = len(self._tally.active) - len(shown), self._tally.totals()
        now = time.monotonic()
        self._spinner.update(text=_line(self._pipeline, "bold", [duration(now - self._began), totals]))
        lines = []
        for change, began in shown:
            details = [f"{change.status} {duration(now - began)}", *progress_details(change)]
            lines.append(_line(f"  {harmless(change.id)}", "cyan", details))
        if hidden:
            lines.append(Text(f"  and {hidden:,} more", "dim"))
        return Group(self._spinner, *lines)


def _line(name: str, style: str, details: list[str]) -> Text:
    return Text.assemble((name, style), "  ", ", ".join(details), no_wrap=True, overflow="ellipsis")
