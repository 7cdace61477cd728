"""Starting a run."""

import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from pipec_model.graph import nodes
from pipec_runtime import clearing, history
from pipec_runtime.attempt import carry_out, setting_of
from pipec_runtime.background import Background
from pipec_runtime.clock import Clock
from pipec_runtime.driver import Observer
from pipec_runtime.executors.choice import open_executor
from pipec_runtime.inputs import checked_inputs
from pipec_runtime.options import Options
from pipec_runtime.people import current_user
from pipec_runtime.plan import Plan
from pipec_runtime.record import Run, local_time
from pipec_runtime.reuse.earlier import Earlier
from pipec_runtime.reuse.finder import Finder
from pipec_runtime.reuse.foresight import foresee
from pipec_runtime.reuse.partial import Choice, Selection
from pipec_runtime.reuse.verdicts import DryRun, Judge
from pipec_runtime.scheduler.memory import flow_facts
from pipec_runtime.secrets import require_secrets
from pipec_runtime.state import starting_state
from pipec_runtime.store import Store, ownership, runs

_RUNS_SEARCHED_FOR_A_CHANGE = 10


def start(
    store: Store,
    graph: nodes.Graph,
    inputs: Mapping[str, Any],
    *,
    folder: Path,
    file: Path | None,
    options: Options,
    observer: Observer | None = None,
    by: str | None = None,
    clock: Clock | None = None,
    choice: Choice | None = None,
) -> Run:
    """Run a validated graph, whose code is in `folder`. `file` is the source or graph that it came from."""
    plan, clock = Plan(graph), clock or Clock()
    require_secrets(graph)
    now = clock.now()
    origin, selection = _origin(store, plan, inputs, folder, now, choice or Choice())
    if options.sync == "full":
        store.survive_power_loss()
    with closing(open_executor(graph, folder, options)) as executor:
        run_id = runs.new_run_id(store, now)
        facts = flow_facts(graph.name, run_id, local_time(now), str(folder))
        for name in origin.defaulted:
            origin.inputs[name] = plan.block().inputs[name].when_unconnected(lambda: facts)
        lock = ownership.claim(store, run_id)
        assert lock is not None
        with Background(store) as background, lock:
            if selection is not None:
                with store.explaining_faults():
                    selection.adopt(origin.given, store.home, store.run_folder(run_id))
            source = os.path.abspath(file) if file else None
            run = runs.add_run(store, run_id, graph, source, origin, options, now, by or current_user())
            carry_out(
                store,
                run,
                plan,
                origin,
                options,
                {},
                executor,
                observer=observer or Observer(),
                background=background,
                clock=clock,
            )
            clearing.clear_old_runs(store, run, options.runs_keep)
            return history.outcome_of(store, run.id)


def dry_run(
    store: Store, graph: nodes.Graph, inputs: Mapping[str, Any], *, folder: Path, options: Options, choice: Choice
) -> DryRun:
    """What `start` would do. No step acts, and nothing is written."""
    plan, now = Plan(graph), Clock().now()
    origin, _ = _origin(store, plan, inputs, folder, now, choice)
    earlier = Earlier(store, runs.find_run(store, origin.reuse)) if origin.reuse else None
    finder = Finder(store.home, plan, origin, earlier, dry=True)
    judge = Judge(store, finder, runs.all_runs(store, graph.name, _RUNS_SEARCHED_FOR_A_CHANGE))
    return DryRun(graph.name, foresee(plan, setting_of(store, "", now, origin), options, judge))


def _origin(
    store: Store, plan: Plan, inputs: Mapping[str, Any], folder: Path, now: float, choice: Choice
) -> tuple[runs.Origin, Selection | None]:
    """What a run would start from, and the part of it that runs."""
    graph, ports, inputs = plan.graph, plan.block().inputs, dict(inputs)
    state = starting_state(store, graph, plan.types, folder)
    origin = runs.Origin(folder=str(folder), cwd=os.getcwd(), inputs={}, state=state, only=set(choice.only))
    reused = None if choice.reuse is None else runs.find_run(store, choice.reuse, graph.name)
    origin.reuse = reused.id if reused else None
    selection = Selection(plan, choice) if choice.until or choice.only else None
    if selection is not None:
        earlier = Earlier(store, reused) if reused and choice.only else None
        origin.selected, origin.given = selection.nodes, selection.given(inputs, earlier)
        ports = {name: port for name, port in ports.items() if name in inputs or name not in selection.unneeded}
    if reused is not None:
        before = runs.values_of(store, reused).origin
        inputs = {name: before.inputs[name] for name in (before.inputs.keys() & ports) - before.defaulted} | inputs
    # A default may read `flow.run_id`, but a refused run should leave no trace: so check first without the id.
    facts = flow_facts(graph.name, "", local_time(now), str(folder))
    origin.inputs = checked_inputs(graph.name, ports, inputs, lambda: facts)
    origin.defaulted = ports.keys() - inputs
    return origin, selection
