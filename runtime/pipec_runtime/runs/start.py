"""Starting a run."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from pipec_model.graph import nodes
from pipec_model.graph.nodes import all_nodes
from pipec_runtime.cache.earlier_run import Earlier
from pipec_runtime.cache.lookup import Lookup
from pipec_runtime.driver.attempt import Attempt, Host, start_of
from pipec_runtime.driver.clock import Clock
from pipec_runtime.dry_run.predictions import DryRun, Predictor
from pipec_runtime.dry_run.selection import Choice, Selection, nodes_with_lost_files
from pipec_runtime.dry_run.walk import predict
from pipec_runtime.jobs.secrets import refuse_secrets, require_secrets
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.run import Run, local_time
from pipec_runtime.records.user import current_user
from pipec_runtime.runs.attempt import carry_out
from pipec_runtime.runs.inputs import checked_inputs
from pipec_runtime.runs.state import starting_state
from pipec_runtime.scheduler.run_state import flow_facts
from pipec_runtime.store import Store, ownership, runs
from pipec_runtime.store.steps import Steps

_RUNS_SEARCHED_FOR_A_CHANGE = 10


def start(
    store: Store,
    graph: nodes.Graph,
    inputs: Mapping[str, Any],
    *,
    folder: Path,
    file: Path | None,
    options: Options,
    host: Host | None = None,
    by: str | None = None,
    choice: Choice | None = None,
    recorded: Callable[[str], None] = lambda _: None,
) -> Run:
    """Run a validated graph, whose code is in `folder`. `file` is the source or graph that it came from.

    `recorded` gets the run's id inside the transaction that records it.
    """
    plan, host = Plan(graph), host or Host()
    require_secrets(all_nodes(graph))
    now = host.clock.now()
    origin, selection = _origin(store, plan, inputs, folder, now, choice or Choice())

    def record() -> tuple[runs.StoredRun, IO[bytes]]:
        store.work_folder()
        run_id = runs.new_run_id(store, now)
        facts = flow_facts(graph.name, run_id, local_time(now), str(folder))
        for name in origin.defaulted:
            origin.inputs[name] = plan.block().inputs[name].when_unconnected(lambda: facts)
        lock = ownership.claim(store, run_id)
        assert lock is not None
        with ExitStack() as unless_recorded:
            unless_recorded.push(lock)
            run_folder = store.make_run_folder(run_id)
            if selection is not None:
                with store.explaining_faults():
                    selection.adopt(origin.given, origin.borrowed, store.work_folders(), run_folder)
            source = os.path.abspath(file) if file else None
            with store.transaction():
                run = runs.add_run(store, run_id, graph, source, origin, options, now, by or current_user())
                recorded(run_id)
            unless_recorded.pop_all()
        return run, lock

    return carry_out(store, Attempt(plan, origin, options), host, record)


def dry_run(
    store: Store, graph: nodes.Graph, inputs: Mapping[str, Any], *, folder: Path, options: Options, choice: Choice
) -> DryRun:
    """What `start` would do. No step acts, and nothing is written."""
    plan, now = Plan(graph), Clock().now()
    origin, _ = _origin(store, plan, inputs, folder, now, choice)
    earlier = Earlier(store, runs.find_run(store, origin.reuse)) if origin.reuse else None
    lookup = Lookup(store, plan, origin, options, earlier)
    predictor = Predictor(store, lookup, runs.all_runs(store, graph.name, _RUNS_SEARCHED_FOR_A_CHANGE))
    return DryRun(graph.name, predict(plan, start_of(store, "", now, origin), options, predictor))


def _origin(
    store: Store, plan: Plan, inputs: Mapping[str, Any], folder: Path, now: float, choice: Choice
) -> tuple[runs.Origin, Selection | None]:
    """What a run would start from, and the part of it that runs."""
    graph, ports, inputs = plan.graph, plan.block().inputs, dict(inputs)
    state = starting_state(store, graph, plan.types, folder)
    origin = runs.Origin(folder=str(folder), cwd=os.getcwd(), inputs={}, state=state, only=set(choice.only))
    reused = None if choice.reuse is None else runs.find_run(store, choice.reuse, graph.name)
    origin.reuse = reused.id if reused else None
    selection = None
    if choice.until or choice.only:
        earlier = {row.id: row for row in Steps(store, reused.number).rows()} if reused and choice.only else {}
        lost = nodes_with_lost_files(earlier.values(), str(store.run_folder(reused.id))) if reused else set()
        selection = Selection(plan, choice, inputs, lost)
        origin.selected, (origin.given, origin.borrowed) = selection.nodes, selection.cut_values(inputs, earlier)
        ports = {name: port for name, port in ports.items() if name in inputs or name not in selection.unneeded}
    if reused is not None:
        before = runs.values_of(store, reused).origin
        inputs = {name: before.inputs[name] for name in (before.inputs.keys() & ports) - before.defaulted} | inputs
    # A default may read `flow.run_id`, but a refused run should leave no trace: so check first without the id.
    facts = flow_facts(graph.name, "", local_time(now), str(folder))
    origin.inputs = checked_inputs(graph.name, ports, inputs, lambda: facts)
    for name, value in origin.inputs.items():
        refuse_secrets(plan.secrets, value, f"the input `{name}`")
    origin.defaulted = ports.keys() - inputs
    return origin, selection
