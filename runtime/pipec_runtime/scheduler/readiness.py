"""What becomes of a node once all its connections have settled: it is skipped, replayed, taken up or queued.

A step whose row from an earlier attempt still holds needs no turn, so the past is replayed before anything new starts.
"""

from contextlib import suppress

from pipec_model.graph.nodes import OK, ForNode, TaskNode
from pipec_runtime.jobs.job import StepError
from pipec_runtime.plan import PlanNode, Source
from pipec_runtime.plan.expressions import DeadValue
from pipec_runtime.records.run import SkipReason
from pipec_runtime.scheduler import joins
from pipec_runtime.scheduler.cancellation import halt_steps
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
        all_delivered &= mark.exit == source.exit and not mark.blocks
    step.follows_work |= follows_work(plan, marks)
    if not all_delivered and (blocking := [mark for mark in marks.values() if mark.blocks]):
        step.blocked_by = joins.most_telling(blocking)
    reason: SkipReason | None = None
    if engine.run.leaves_out(step):
        reason = "not_selected"
    elif not all_delivered:
        reason = _blocked(engine, step, marks) or reason_to_skip(step, marks) or _dead_after_null(engine, step, marks)
    if scope.undecided and reason != "run_stopped":
        _decide_failures(engine, step, marks, runs=reason is None)
    if reason is None:
        return step
    engine.skip(step, reason, engine.run.stand_in(step))
    return None


def follows_work(plan: PlanNode, marks: dict[Source, Mark]) -> bool:
    """Whether an ordering predecessor really ran. The nodes in a `for` each answer for their own."""
    for source in plan.join.sources if isinstance(plan.node, ForNode) else marks:
        if source.variable is None and marks[source].worked:
            return True
    return False


def reason_to_skip(step: Step, marks: dict[Source, Mark]) -> SkipReason | None:
    # A selected node is given the values that a partial run cuts off, so those connections count as delivered.
    cut = {source: Mark(source.exit, mark.reason, 0) for source, mark in marks.items() if mark.reason == "not_selected"}
    plan, marks = step.plan, marks | cut
    if plan.guard is not None and marks[plan.guard].exit != plan.guard.exit:
        return marks[plan.guard].reason
    for join in () if plan.always else (plan.join, *plan.body_needs):
        if reason := joins.reason_to_skip(join, marks):
            return reason
    return None


def _blocked(engine: Engine, step: Step, marks: dict[Source, Mark]) -> SkipReason | None:
    """A `for` runs even so, if only its body reads what blocks. Those readers, and all after the loop, are skipped."""
    plan = step.plan
    if isinstance(plan.node, ForNode) and not engine.halts(step):
        return step.blocked_by if any(marks[source].blocks for source in plan.join.sources) else None
    return None if plan.always else step.blocked_by


def _dead_after_null(engine: Engine, step: Step, marks: dict[Source, Mark]) -> SkipReason | None:
    """Only its values tell whether `a ?? b` needs a dead `b`. Any error comes up again when the step starts."""
    for argument in () if step.plan.always else joins.required_arguments(step.plan.join):
        dead = [mark for source in argument.sources.values() if (mark := marks[source]).exit != source.exit]
        if dead and all(mark.reason != "not_selected" for mark in dead):
            try:
                with suppress(StepError):
                    joins.Evaluation(
                        argument, step.scope, engine.run.variables(argument, step.scope, step.row.id)
                    ).value()
            except DeadValue:
                return joins.most_telling(dead)
    return None


def _decide_failures(engine: Engine, handler: Step, marks: dict[Source, Mark], runs: bool) -> None:
    """A failure is handled once a target of its `error` runs, and unhandled once all of them are skipped."""
    undecided = handler.scope.undecided
    for source in marks:
        failed, handlers = undecided.get(source.index, (None, set()))
        if failed is not None and not source.up and handler.plan.index in handlers:
            handlers.remove(handler.plan.index)
            if runs or not handlers:
                del undecided[source.index]
                engine.decide(failed, handled=runs)


def _admit(engine: Engine, step: Step) -> None:
    was_recorded = step.row.status != "pending"
    if step.row.began <= step.floor:
        if not _is_partly_outdated(step):
            engine.renew(step)
        elif 0 < step.row.ended <= step.floor:
            step.row.reopen()
    row, plan = step.row, step.plan
    has_result = row.status in ("completed", "failed")
    if not has_result and row.retry_at is None:
        row.sets = row.earlier_sets
    if row.sets:
        engine.run.write(step, row.sets)
    if has_result:
        step.worked = not row.reused and (plan.has_scopes or isinstance(plan.node, TaskNode))
        (engine.settle_completed if row.status == "completed" else engine.settle_failed)(step)
        return
    engine.live[row.id] = step
    if row.live_job is not None:
        engine.attach(step)
        if engine.halts(step):
            halt_steps(engine, [step], kill=True)
    elif engine.halts(step) or row.stays_stopped:
        engine.cancel(step)
    elif row.retry_at is not None:
        engine.back_off(step)
    elif row.began and plan.resumes:
        engine.resume(step)
    else:
        if was_recorded and row.stopped_by is None:
            # It may have to wait long for its turn, and what an earlier attempt made of it no longer holds.
            row.status, row.ended_at, row.note = "pending", None, None
            engine.record(row)
        engine.queue(step)


def _is_partly_outdated(step: Step) -> bool:
    """A `for` goes on with its passes if only what its body reads was redone, so that just the readers run again."""
    if not isinstance(step.plan.node, ForNode):
        return False
    stamps = [joins.mark_of(step.scope, source).stamp for source in step.plan.join.sources]
    return step.row.began > max([step.scope.floor, *stamps])
