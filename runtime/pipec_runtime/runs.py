"""Starting a run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipec_model.errors import PipecError
from pipec_model.graph import nodes
from pipec_model.values.types import Channel
from pipec_runtime import clearing, history
from pipec_runtime.attempt import carry_out
from pipec_runtime.background import Background
from pipec_runtime.clock import Clock
from pipec_runtime.driver import Observer
from pipec_runtime.inputs import checked_inputs
from pipec_runtime.options import Options
from pipec_runtime.people import current_user
from pipec_runtime.plan import Plan
from pipec_runtime.record import Run, local_time
from pipec_runtime.scheduler.memory import flow_facts
from pipec_runtime.secrets import require_secrets
from pipec_runtime.state import starting_state
from pipec_runtime.store import Store, ownership, runs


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
) -> Run:
    """Run a validated graph, whose code is in `folder`. `file` is the source or graph that it came from."""
    plan, clock = Plan(graph), clock or Clock()
    _refuse_channels(plan)
    require_secrets(graph)
    now = clock.now()
    state = starting_state(store, graph, plan.types, folder)
    # A default may read `flow.run_id`, but a refused run should leave no trace: so check first without the id.
    facts = flow_facts(graph.name, "", local_time(now), str(folder))
    checked = checked_inputs(graph.name, plan.block().inputs, inputs, lambda: facts)
    if options.sync == "full":
        store.survive_power_loss()
    run_id = facts["run_id"] = runs.new_run_id(store, now)
    for name, port in plan.block().inputs.items():
        if name not in inputs:
            checked[name] = port.when_unconnected(lambda: facts)
    origin = runs.Origin(folder=str(folder), cwd=os.getcwd(), inputs=checked, state=state)
    lock = ownership.claim(store, run_id)
    assert lock is not None
    with Background(store) as background, lock:
        source = os.path.abspath(file) if file else None
        run = runs.add_run(store, run_id, graph, source, origin, options, now, by or current_user())
        carry_out(
            store, run, plan, origin, options, {}, observer=observer or Observer(), background=background, clock=clock
        )
        clearing.clear_old_runs(store, run, options.runs_keep)
        return history.outcome_of(store, run.id)


def _refuse_channels(plan: Plan) -> None:
    for node in plan.all_nodes():
        ports = [port.type for port in node.inputs.values()]
        if isinstance(node, nodes.TaskNode) and node.result:
            ports += [node.result] if isinstance(node.result, str) else [port.type for port in node.result.values()]
        if any(isinstance(plan.types.resolve(text), Channel) for text in ports):
            raise PipecError("graph_invalid", f"`{node.id}` cannot run: pipec does not run channels yet")
