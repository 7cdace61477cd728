"""Works out what a step asks for from its `needs`, and tells its job what it was given."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from pipec_grammar.diagnostic import listed
from pipec_model.errors import PipecError
from pipec_model.graph.needs import ATTEMPT, BUILT_IN, GPUS, needs_of
from pipec_model.graph.nodes import CallNode, Node, StageNode, TaskNode, all_nodes
from pipec_runtime.jobs.job import Failed, Job, StepError
from pipec_runtime.jobs.needs import evaluate_needs, fixed_amount, names_read, require_counts
from pipec_runtime.options import DASK, DEFAULT_PLACEMENT, LOCAL, Options
from pipec_runtime.plan import Plan
from pipec_runtime.scheduler.joins import node_inputs
from pipec_runtime.scheduler.resource_admission import MachinePool
from pipec_runtime.scheduler.run_state import RunState
from pipec_runtime.scheduler.shares import NO_SHARE, Demand, Request, Share
from pipec_runtime.scheduler.tree import Step


def demands_vary(plan: Plan, options: Options) -> bool:
    """If not, each stage takes one core of this machine, and nothing else."""
    has_batch = any(placement.is_batch for placement in options.placements.values())
    return has_batch or any(isinstance(node, TaskNode) and needs_of(node) for node in all_nodes(plan.graph))


class Demands:
    def __init__(self, plan: Plan, run: RunState, options: Options, machine: MachinePool) -> None:
        self._plan, self._run, self._options, self._machine = plan, run, options, machine

    def assign(self, step: Step) -> None:
        """Set the demand of its next try, and its request. One that has waited for counts keeps what it asked for."""
        if step.claim is not None:
            return
        if step.group is not None:
            self._assign_group(step, step.group.members)
        elif isinstance(step.plan.node, StageNode | CallNode):
            self._assign(step, self._demand_of(step, step.row.attempts + 1))

    def assign_as_recorded(self, step: Step) -> None:
        """For a call or a batch job that an earlier attempt of the run left under way."""
        row = step.row
        if row.live_job is None:
            self._assign(step, self._demand_of(step, row.attempts, row.arguments))
        elif row.last_try and row.last_try.needs:
            step.request = Request(counts=row.last_try.needs.counts)

    def give(self, step: Step, job: Job) -> str | None:
        """Tell the job what it has. Gives a warning if that is less than the step asked for."""
        node, needs, machine = job.task.node, step.demand.needs, self._machine
        job.batch, job.needs = step.demand.batch, needs
        if job.batch or step.demand.fault or not needs_of(node):
            return None
        members = step.group.members if step.group else [step]
        holder = next((each for each in members if each in machine.holders), step)
        own, asked, given = self._share_of(step), holder.request.share, machine.holders.get(holder, NO_SHARE)
        lacks = []
        if own.cpus > machine.size:
            job.needs = replace(job.needs, cpus=machine.size)
            lacks.append(f"more cpus than the {machine.size:,} of --jobs")
        if own.memory and given.memory < asked.memory:
            job.needs = replace(job.needs, memory=min(own.memory, machine.memory))
            whose = "of --max-memory" if given.memory == machine.memory else "that its channel group leaves"
            lacks.append(f"more memory than the {given.memory // 10**6:,} MB {whose}")
        if GPUS in node.needs and not self._is_on_dask(step):
            before = sum(self._share_of(each).gpus for each in members[: members.index(step)])
            job.gpus = holder.gpus[before : before + own.gpus] if holder in machine.holders else ()
            job.needs = replace(job.needs, gpus=len(job.gpus))
            if len(job.gpus) < own.gpus:
                lacks.append(f"more GPUs than the {len(job.gpus)} of CUDA_VISIBLE_DEVICES")
        elif needs.gpus:
            return "it needs GPUs, which pipec does not share out on Dask. Give it a `@name` of workers that have one"
        return f"it needs {' and '.join(lacks)}, and was given what there is" if lacks else None

    def _assign(self, step: Step, demand: Demand) -> None:
        step.demand, step.pool = demand, pool_of(step) if demand.batch else None
        share = self._share_of(step) if isinstance(step.plan.node, StageNode) else NO_SHARE
        step.request = Request(share, demand.needs.counts, demand.needs.counts)

    def _assign_group(self, leader: Step, members: list[Step]) -> None:
        """The members take turns on the cores, but each keeps its memory, GPUs and counts to the end."""
        stages = [step for step in members if isinstance(step.plan.node, StageNode)]
        for step in stages:
            step.demand = self._demand_of(step, step.row.attempts + 1)
        shares = [self._share_of(step) for step in stages]
        share = replace(sum(shares, NO_SHARE), cpus=max(each.cpus for each in shares) if leader.slots else 0)
        counts = sum((Counter(step.demand.needs.counts) for step in stages), Counter[str]())
        # If its passes had to wait for counts while it holds anything, two groups could wait for each other.
        for_inside = self._most_inside(members) if counts or share != NO_SHARE else Counter[str]()
        leader.request = Request(share, dict(counts + for_inside), dict(for_inside))
        try:
            require_counts(leader.request.counts, self._options.resources)
        except ValueError as error:
            names = listed(step.plan.id for step in members)
            fault = Failed("step_failed", f"channels make {names} work at once, and together they need {error}")
            leader.request = Request(share)
            for step in stages:
                step.demand = replace(step.demand, fault=fault)

    def _most_inside(self, members: list[Step]) -> Counter[str]:
        """Of each count, the most that a step inside these may ask for."""
        most = Counter[str]()
        nodes: list[Node] = [inner.node for step in members for inner in step.plan.with_body()[1:]]
        called: set[str] = set()
        for node in nodes:
            if isinstance(node, CallNode) and node.pipeline not in called:
                called.add(node.pipeline)
                nodes += self._plan.graph.pipelines[node.pipeline].nodes
            if isinstance(node, TaskNode):
                for name in node.needs.keys() - BUILT_IN:
                    fixed = fixed_amount(node, name, self._plan.constants(node.module))
                    most[name] = max(most[name], self._options.resources.get(name, 0) if fixed is None else int(fixed))
        return +most

    def _demand_of(self, step: Step, attempt: int, inputs: dict[str, Any] | None = None) -> Demand:
        node = step.plan.node
        assert isinstance(node, TaskNode)
        backend = self._backend_of(step)
        demand = Demand(batch=None if backend in (LOCAL, DASK) else backend)
        if not (expressions := needs_of(node)):
            return demand
        try:
            if any(not names_read(text).isdisjoint(node.inputs) for text in expressions.values()):
                inputs = inputs or self._inputs_of(step)
            needs = evaluate_needs(expressions, self._plan.constants(node.module) | {ATTEMPT: attempt} | (inputs or {}))
        except (ValueError, StepError, PipecError) as error:
            return replace(demand, fault=Failed("step_failed", f"its `needs` are at fault: {error}"))
        try:
            require_counts(needs.counts, self._options.resources)
        except ValueError as error:
            return replace(demand, fault=Failed("step_failed", f"it needs {error}"))
        return replace(demand, needs=needs)

    def _inputs_of(self, step: Step) -> dict[str, Any]:
        """The step may have to wait, so it must not keep the shared state that its arguments read now."""
        recorded = step.row.shared_read
        step.row.shared_read = recorded and dict(recorded)
        try:
            return node_inputs(self._run, step, self._run.given(step))
        finally:
            step.row.shared_read = recorded

    def _share_of(self, step: Step) -> Share:
        needs, options = step.demand.needs, self._options
        if not self._is_on_dask(step):
            return Share(needs.cpus, needs.memory or 0, needs.gpus)
        # This machine's memory says nothing of a cluster's.
        is_counted = options.scheduler is None or options.max_memory is not None
        return Share(needs.cpus, needs.memory or 0 if is_counted else 0)

    def _backend_of(self, step: Step) -> str | None:
        node = step.plan.node
        return self._options.backend_of(node, step.plan.binding.has_channels) if isinstance(node, StageNode) else None

    def _is_on_dask(self, step: Step) -> bool:
        return (self._backend_of(step) or self._options.executor) == DASK


def pool_of(step: Step) -> str:
    assert isinstance(step.plan.node, StageNode)
    return step.plan.node.placement or DEFAULT_PLACEMENT
