"""A run's progress on a terminal, redrawn in place."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Self, TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from pipec.render.progress import Tally, progress_details
from pipec.render.text import duration, harmless
from pipec.render.usage import status_word
from pipec_runtime.records.run import Progress

MOST_STEPS_SHOWN = 10


class LiveProgress:
    """Call it with each change. Drawing has its own thread and pace, so steps never wait for it."""

    def __init__(self, pipeline: str, terminal: TextIO) -> None:
        self._display = _Display(pipeline)
        self._console = Console(file=terminal)
        self._shown = ExitStack()

    def __enter__(self) -> Self:
        self._show()
        return self

    def __exit__(self, *_: object) -> None:
        self._shown.close()

    def __call__(self, change: Progress) -> None:
        self._display.add(change)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Leave the terminal to the caller for a while."""
        self._shown.close()
        try:
            yield
        finally:
            self._show()

    def _show(self) -> None:
        # A `Live` that is started again erases as many lines as it last drew, so each showing has a new one.
        live = Live(
            console=self._console,
            get_renderable=self._display.draw,
            refresh_per_second=8,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._shown.enter_context(live)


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
            details = [f"{status_word(change.status, change.job)} {duration(now - began)}", *progress_details(change)]
            lines.append(_line(f"  {harmless(change.id)}", "cyan", details))
        if hidden:
            lines.append(Text(f"  and {hidden:,} more", "dim"))
        return Group(self._spinner, *lines)


def _line(name: str, style: str, details: list[str]) -> Text:
    return Text.assemble((name, style), "  ", ", ".join(details), no_wrap=True, overflow="ellipsis")
