"""Starting a run."""

import getpass
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path
from typing import Any

from pipec_model.errors import PipecError
from pipec_model.graph import nodes
from pipec_model.values.types import Channel
from pipec_runtime import history
from pipec_runtime.clock import Clock
from pipec_runtime.driver import Driver, Watcher
from pipec_runtime.executors.local import LocalExecutor
from pipec_runtime.inputs import checked_inputs
from pipec_runtime.job import Place
from pipec_runtime.journal import Journal
from pipec_runtime.options import Options
from pipec_runtime.perform import release
from pipec_runtime.plan import Plan
from pipec_runtime.record import Run, local_time
from pipec_runtime.scheduler.memory import Setting, flow_facts
from pipec_runtime.scheduler.scheduler import Scheduler
from pipec_runtime.secrets import require_secrets
from pipec_runtime.state import starting_state
from pipec_runtime.store import Store, ownership, runs

__all__ = ["Options", "start"]


def start(
    store: Store,
    graph: nodes.Graph,
    inputs: Mapping[str, Any],
    *,
    folder: Path,
    file: Path | None,
    options: Options,
    watch: Watcher | None = None,
) -> Run:
    """Run a validated graph, whose code is in `folder`. `file` is the source or graph that it came from."""
    plan, clock = Plan(graph), Clock()
    _refuse_what_cannot_run(plan)
    require_secrets(graph)
    now = clock.now()
    state = starting_state(store, graph, plan.types, folder)
    # A default may read `flow.run_id`, but a refused run should leave no trace: so check first without the id.
    facts = flow_facts(graph.name, "", local_time(now), str(folder))
    checked = checked_inputs(graph.name, plan.block().inputs, inputs, lambda: facts)
    run_id = facts["run_id"] = runs.new_run_id(store, now)
    for name, port in plan.block().inputs.items():
        if name not in inputs:
            checked[name] = port.when_unconnected(lambda: facts)
    origin = runs.Origin(folder=str(folder), cwd=os.getcwd(), inputs=checked, state=state)
    lock = ownership.claim(store, run_id)
    assert lock is not None
    with lock:
        run = runs.add_run(store, run_id, graph, os.path.abspath(file) if file else None, origin, options, now, _user())
        place = Place(origin.folder, origin.cwd, str(store.run_folder(run.id)))
        setting = Setting(run_id=run.id, started_at=local_time(now), place=place, inputs=checked, state=state)
        scheduler = Scheduler(plan, setting, options, {})
        with closing(LocalExecutor()) as executor, chdir(origin.cwd), ExitStack() as cleanup:
            cleanup.callback(release, place)
            driver = Driver(scheduler, Journal(store, run, graph, folder), executor, clock, watch)
            with _stopped_by_signals(driver):
                driver.drive()
        return history.outcome_of(store, run.id)


def _refuse_what_cannot_run(plan: Plan) -> None:
    for node in plan.all_nodes():
        ports = [port.type for port in node.inputs.values()]
        if isinstance(node, nodes.TaskNode) and node.result:
            ports += [node.result] if isinstance(node.result, str) else [port.type for port in node.result.values()]
        unbuilt = {
            "channels": any(isinstance(plan.types.resolve(text), Channel) for text in ports),
            "`ask`, `wait` and `signal`": isinstance(node, nodes.AskNode | nodes.WaitNode | nodes.SignalNode),
            "`cache`": isinstance(node, nodes.StageNode) and node.cache,
        }
        for what, used in unbuilt.items():
            if used:
                raise PipecError("graph_invalid", f"`{node.id}` cannot run: pipec does not run {what} yet")


@contextmanager
def _stopped_by_signals(driver: Driver) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number, name in ((signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    before = signal.signal(number, lambda *_, by=name: driver.stop(by))
                    restore.callback(signal.signal, number, before)
        yield


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"
