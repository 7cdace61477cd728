"""What becomes of a node once all its connections have settled: it is skipped, replayed, taken up or queued.

A step whose row from an earlier attempt still holds needs no turn, so the past is replayed before anything new starts.
"""

from pipec_model.graph.nodes import OK
from pipec_runtime.plan import PlanNode, Source
from pipec_runtime.records.run import SkipReason
from pipec_runtime.scheduler import joins
from pipec_runtime.scheduler.channel_groups import ChannelGroup
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.tree import Mark, Scope, Step


def make_ready(engine: Engine, scope: Scope, index: int) -> None:
    plan = scope.block.nodes[index]
    if not plan.group:
        if step := _unless_skipped(engine, scope, plan):
            _admit(engine, step)
        return
    members = []
    for member in plan.group:
        if step := _unless_skipped(engine, scope, member):
            members.append(step)
            # A channel is delivered as soon as its sender is known to run.
            scope.marks[member.index] = Mark(OK, "branch_not_taken", step.floor)
    if members:
        ChannelGroup(engine, members).admit()


def _unless_skipped(engine: Engine, scope: Scope, plan: PlanNode) -> Step | None:
    marks = joins.marks_for(scope, plan)
    step = scope.steps[plan.index] = engine.run.step(scope, plan)
    all_delivered = True
    for source, mark in marks.items():
        step.floor = max(step.floor, mark.stamp)
        step.follows_work |= mark.worked and source.variable is None
        all_delivered &= mark.exit == source.exit and not mark.blocks
    if not all_delivered and (blocking := [mark for mark in marks.values() if mark.blocks]):
        step.blocked_by = joins.most_telling(blocking)
    if engine.start.leaves_out(step):
        reason: SkipReason | None = "not_selected"
    else:
        reason = None if all_delivered or plan.always else step.blocked_by or reason_to_skip(step, marks)
    if scope.undecided and reason != "run_stopped":
        _decide_failures(engine, step, marks, runs=reason is None)
    if reason is None:
        return step
    engine.skip(step, reason)
    return None


def reason_to_skip(step: Step, marks: dict[Source, Mark]) -> SkipReason | None:
    # A selected node is given the values that a partial run cuts off, so those connections count as delivered.
    cut = {source: Mark(source.exit, mark.reason, 0) for source, mark in marks.items() if mark.reason == "not_selected"}
    marks = marks | cut
    for join in (step.plan.join, *step.plan.body_needs):
        if reason := joins.reason_to_skip(join, marks):
            return reason
    return None


def _decide_failures(engine: Engine, handler: Step, marks: dict[Source, Mark], runs: bool) -> None:
    """A failure is handled once a target of its `error` runs, and unhandled once all of them are skipped."""
    undecided = handler.scope.undecided
    for source in marks:
        failed, handlers = undecided.get(source.index, (None, set()))
        if failed is not None and handler.plan.index in handlers:
            handlers.remove(handler.plan.index)
            if runs or not handlers:
                del undecided[source.index]
                engine.decide(failed, handled=runs)


def _admit(engine: Engine, step: Step) -> None:
    if step.row.began <= step.floor:
        engine.renew(step)
    row, plan = step.row, step.plan
    has_result = row.status in ("completed", "failed")
    if not has_result and row.retry_at is None:
        row.sets = row.earlier_sets
    if row.sets:
        engine.run.write(step, row.sets)
    if has_result:
        step.worked = not row.reused
        (engine.settle_completed if row.status == "completed" else engine.settle_failed)(step)
        return
    engine.live[row.id] = step
    if engine.halts(step) or row.stays_stopped:
        engine.cancel(step)
    elif row.retry_at is not None:
        engine.back_off(step)
    elif row.began and plan.resumes:
        engine.carry_on(step)
    else:
        engine.queue(step)
