"""What a command shows while it carries a run."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import NoReturn, TypeVar

from pipec.api.cleanup import network_warning
from pipec.api.outputs import check_pruning
from pipec.cli.console import Console
from pipec.cli.outcome import conclude
from pipec.cli.prompt import Prompter, can_prompt
from pipec.cli.run_flags import Outlet
from pipec.project import Project
from pipec.render.progress import LogProgress
from pipec_model.graph.nodes import Graph
from pipec_runtime.driver.attempt import Host
from pipec_runtime.driver.loop import Observer
from pipec_runtime.records.run import Progress, Run

_News = TypeVar("_News")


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
        show: Callable[[Progress], None] = LogProgress(err.line, err.paint)
        hidden: Callable[[], AbstractContextManager[None]] = nullcontext
        if quiet:
            show = _ignore
        elif err.is_terminal:
            from pipec.render.live import LiveProgress

            live = held.enter_context(LiveProgress(graph.name, err.file))
            show, hidden = live, live.hidden
        if not (prompts and can_prompt(err)):
            yield Host(observer=Observer(began=began, watch=show))
            return
        prompter = held.enter_context(Prompter(project, graph, err, hidden))
        began, show = _both(began, prompter.began), _both(show, prompter.watch)
        yield Host(observer=Observer(began=began, watch=show, attends=prompter.attends))


def follow(
    project: Project,
    console: Console,
    graph: Graph,
    carry: Callable[[Host], Run],
    outlet: Outlet,
    *,
    paused: bool = False,
) -> NoReturn:
    """Show the progress of the run that `carry` carries, and conclude."""
    check_pruning(outlet.prune, outlet.output_dir)
    if warning := network_warning(project):
        console.err.warning(warning)
    began = time.monotonic()
    with progress(project, console, graph, quiet=outlet.quiet) as host:
        run = carry(host)
    conclude(project, console, graph, run, time.monotonic() - began, outlet, paused=paused)


def _both(first: Callable[[_News], None], second: Callable[[_News], None]) -> Callable[[_News], None]:
    def tell(news: _News) -> None:
        first(news)
        second(news)

    return tell
