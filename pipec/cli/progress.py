"""What a command shows while it works on a run."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import NoReturn, TypeVar

from pipec.api.cleanup import network_warning
from pipec.api.outputs import check_pruning
from pipec.cli.console import Console, Stream
from pipec.cli.outcome import finish
from pipec.cli.prompt import Prompter, can_prompt
from pipec.cli.run_flags import OutputFlags
from pipec.project import Project
from pipec.render.progress import LogProgress
from pipec_model.graph.nodes import Graph
from pipec_runtime.driver.attempt import Host
from pipec_runtime.driver.loop import Observer
from pipec_runtime.records.run import Progress, Run

_Event = TypeVar("_Event")


class _Warnings(logging.Handler):
    """Shows what the runtime warns of, such as a placement with no effect."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(logging.WARNING)
        self._stream = stream

    def emit(self, record: logging.LogRecord) -> None:
        self._stream.warning(record.getMessage())


def _ignore(_: object) -> None:
    pass


@contextmanager
def progress(
    project: Project,
    console: Console,
    graph: Graph,
    *,
    prompts: bool = True,
    quiet: bool = False,
    began: Callable[[str], None] = _ignore,
) -> Iterator[Host]:
    """Show the steps as they go and, on a terminal, put the run's questions. `began` is as in `Observer`."""
    err = console.err
    with ExitStack() as held:
        logging.getLogger("pipec").addHandler(warnings := _Warnings(err))
        held.callback(logging.getLogger("pipec").removeHandler, warnings)
        show: Callable[[Progress], None] = LogProgress(err.line, err.paint)
        hidden: Callable[[], AbstractContextManager[None]] = nullcontext
        if quiet:
            show = _ignore
        elif err.is_terminal:
            from pipec.render.live import LiveProgress

            live = held.enter_context(LiveProgress(graph.name, err.file))
            show, hidden = live, live.hidden
        if not (prompts and can_prompt(err)):
            yield Host(observer=Observer(began=began, watch=None if quiet else show))
            return
        prompter = held.enter_context(Prompter(project, graph, err, hidden))
        began, show = _both(began, prompter.began), _both(show, prompter.watch)
        yield Host(observer=Observer(began=began, watch=show, attends=prompter.attends))


def follow(
    project: Project,
    console: Console,
    graph: Graph,
    work: Callable[[Host], Run],
    output_flags: OutputFlags,
    *,
    paused: bool = False,
) -> NoReturn:
    """Show the progress of the run that `work` takes forward, and then its outcome."""
    check_pruning(output_flags.prune, output_flags.output_dir)
    if warning := network_warning(project):
        console.err.warning(warning)
    began = time.monotonic()
    with progress(project, console, graph, quiet=output_flags.quiet) as host:
        run = work(host)
    finish(project, console, graph, run, time.monotonic() - began, output_flags, paused=paused)


def _both(first: Callable[[_Event], None], second: Callable[[_Event], None]) -> Callable[[_Event], None]:
    def tell(event: _Event) -> None:
        first(event)
        second(event)

    return tell
