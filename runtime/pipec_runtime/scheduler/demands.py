"""What a step asks for before it is admitted: its `needs`, and a place on this machine or among a placement's jobs."""

from msgspec import Struct
from msgspec.structs import replace

from pipec_model.errors import PipecError
from pipec_model.graph.needs import ATTEMPT, needs_of
from pipec_model.graph.nodes import StageNode, all_nodes
from pipec_runtime.jobs.job import Failed, StepError
from pipec_runtime.jobs.needs import ONE_CPU, Needs, evaluate_needs
from pipec_runtime.options import DASK, DEFAULT_PLACEMENT, LOCAL, Options
from pipec_runtime.plan import Plan
from pipec_runtime.scheduler.joins import node_inputs
from pipec_runtime.scheduler.run_state import RunState
from pipec_runtime.scheduler.tree import Step


class Demand(Struct, frozen=True):
    """`batch` names the batch system that runs the step, if one does.

    Needs that cannot be worked out are a `fault`, which fails the step only if no earlier result stands in for it.
    """

    needs: Needs = ONE_CPU
    batch: str | None = None
    fault: Failed | None = None


ORDINARY = Demand()


class Demands:
    def __init__(self, plan: Plan, run: RunState, options: Options) -> None:
        self._plan, self._run, self._options = plan, run, options
        has_batch = any(placement.is_batch for placement in options.placements.values())
        # If false, every step's demand is the ordinary one, and nobody need ask.
        self.vary = has_batch or any(isinstance(node, StageNode) and needs_of(node) for node in all_nodes(plan.graph))

    def of(self, step: Step, attempt: int) -> Demand:
        node = step.plan.node
        if not isinstance(node, StageNode):
            return ORDINARY
        backend = self._options.backend_of(node, step.plan.binding.has_channels)
        demand = Demand(batch=None if backend in (LOCAL, DASK) else backend)
        if not (expressions := needs_of(node)):
            return demand
        try:
            inputs = node_inputs(self._run, step, self._run.given(step))
            variables = self._plan.constants(node.module) | {ATTEMPT: attempt} | inputs
            return replace(demand, needs=evaluate_needs(expressions, variables))
        except (ValueError, StepError, PipecError) as error:
            return replace(demand, fault=Failed("step_failed", f"its `needs` are at fault: {error}"))

    def assign(self, step: Step) -> None:
        """Tell admission what the step's next try takes."""
        if step.group is not None:
            # The group's leader asks for the widest member's cores.
            if step.slots:
                step.slots = max(self.of(each, each.row.attempts + 1).needs.cpus for each in step.group.members)
        elif isinstance(step.plan.node, StageNode):
            demand = self.of(step, step.row.attempts + 1)
            step.slots, step.pool = (1, pool_of(step)) if demand.batch else (demand.needs.cpus, None)


def pool_of(step: Step) -> str:
    assert isinstance(step.plan.node, StageNode)
    return step.plan.node.placement or DEFAULT_PLACEMENT
