"""The life of a step, whatever its kind: it begins, and settles as completed, failed, cancelled or skipped.

Nothing recurses along the graph: a step that settles puts its ready successors on the agenda.
"""

from collections import deque
from collections.abc import Callable, Mapping
from heapq import heappush
from itertools import count
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import ERROR, OK, CallNode, StageNode, state_key
from pipec_runtime.jobs.job import Failed, StepError, Succeeded
from pipec_runtime.jobs.machine import Machine
from pipec_runtime.jobs.secrets import Secrets
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import Error, SkipReason, StepStatus
from pipec_runtime.scheduler.admission import Admission, Pool
from pipec_runtime.scheduler.claims import Claims
from pipec_runtime.scheduler.demands import Demands, demands_vary, pool_of
from pipec_runtime.scheduler.durations import wait_before_retry
from pipec_runtime.scheduler.joins import node_inputs
from pipec_runtime.scheduler.messages import Instruction, Record
from pipec_runtime.scheduler.remaking import is_as_before
from pipec_runtime.scheduler.resource_admission import MachinePool, ResourceAdmission
from pipec_runtime.scheduler.run_state import RunStart, RunState
from pipec_runtime.scheduler.temp_files import TempFiles, has_temp
from pipec_runtime.scheduler.tree import Group, Mark, Scope, ScopeEntry, ScopeState, Step, StepState


class Engine:
    def __init__(
        self,
        plan: Plan,
        start: RunStart,
        options: Options,
        machine: Machine,
        past: dict[str, Row],
        activities: Mapping[type, Callable[["Engine", Step], Any]],
    ) -> None:
        self.plan = plan
        self.start = start
        self.options = options
        self.run = RunState(plan, start, past)
        self.machine = Machine(options.jobs or machine.cores, options.max_memory or machine.memory, machine.gpus)
        self.admission = Admission(Pool(self.machine.cores), {})
        # Both are None in a run whose stages each take one core and nothing else.
        self.demands: Demands | None = None
        self.claims: Claims | None = None
        if demands_vary(plan, options):
            max_jobs = {name: each.max_jobs for name, each in options.placements.items() if each.is_batch}
            pool = MachinePool(self.machine)
            self.demands = Demands(plan, self.run, options, pool)
            self.admission = ResourceAdmission(pool, max_jobs, self.demands.assign)
            self.claims = Claims(self, self.admission)
        self.now = 0.0
        self.instructions: list[Instruction] = []
        # A scope with one of its nodes that is ready, or with None once they have all settled.
        self.agenda: deque[tuple[Scope, int | None]] = deque()
        self.to_halt: list[Scope] = []
        # Loops whose next pass an earlier attempt began.
        self.to_replay: dict[Step, None] = {}
        self.live = self.run.live
        self.working: dict[Step, None] = {}
        self.sleeping: set[Step] = set()
        self.groups: set[Group] = set()
        self.deadlines: list[tuple[float, int, Step]] = []
        # Set by a limit of the whole run, which no `error` route or `retry` may catch.
        self.fatal: Error | None = None
        # Set by a second stop, which spares no `always` task.
        self.abandoned = False
        self.temp = TempFiles(plan, start.place.files, past) if has_temp(plan) else None
        # The steps that wait for `temp` files, with the numbers of those folders.
        self.parked: dict[Step, set[int]] = {}
        # The passes and calls that have both a parked step and all the makers that it waits for.
        self.to_remake: dict[Scope, None] = {}
        self.is_remaking = self.temp is not None and any(row.remake for row in past.values())
        self._activities = activities
        self._tie_breaker = count()
        self.root = self.open_scope(Scope(plan.block(), dict(start.inputs), None, None, 0))

    def allow_jobs(self, count: int) -> None:
        """Run at least so many jobs at once, unless the options say how many."""
        if self.options.jobs is None:
            self.admission.machine.size = max(self.admission.machine.size, count)

    def open_scope(self, scope: Scope) -> Scope:
        if (owner := scope.owner) is not None:
            owner.scopes[scope] = None
            self.admission.watch(owner)
            if self.temp is not None:
                scope.entry = ScopeEntry(dict(scope.frame), self.run.first_position_in(scope))
        for index in scope.block.first or (None,):
            self.agenda.append((scope, index))
        return scope

    def halts(self, step: Step) -> bool:
        return self.abandoned or (step.scope.state is ScopeState.HALTED and not step.plan.always)

    def record(self, row: Row) -> None:
        self.instructions.append(Record(row))

    def attempt(self, step: Step, action: Callable[..., None], *arguments: Any) -> None:
        """Call a method of the step's activity; a fault in it fails the step."""
        try:
            action(*arguments)
        except StepError as error:
            self.fail(step, error.failure)
        except PipecError as error:
            self.fail(step, Failed("step_failed", error.message))

    def queue(self, step: Step) -> None:
        step.state = StepState.QUEUED
        self.admission.request(step)

    def attach(self, step: Step) -> None:
        """Go on with a try whose batch job an earlier attempt left."""
        self.admission.take_over(step, pool_of(step))
        self.resume(step)

    def resume(self, step: Step) -> None:
        """Go on with a try that an earlier attempt left under way."""
        if self.demands and self.claims and isinstance(step.plan.node, StageNode | CallNode):
            self.demands.assign_as_recorded(step)
            self.claims.take_again(step, is_in_use=step.row.live_job is not None)
        self.carry_on(step)

    def begin(self, step: Step) -> None:
        """Start a new try."""
        row = step.row
        if row.attempts:
            self._forget_inside(step)
        row.began = self.run.stamp()
        row.attempts += 1
        row.earlier_sets, row.has_scopes = row.sets, step.plan.has_scopes
        row.started_at = row.started_at or self.now
        row.deadline = None
        self.carry_on(step)

    def carry_on(self, step: Step) -> None:
        """Get the current try going, be it new or left by an earlier attempt."""
        row = step.row
        step.state, row.status, row.retry_at = StepState.RUNNING, "running", None
        row.error = row.traceback = row.ended_at = row.stopped_by = None
        self.record(row)
        self.attempt(step, self._start_activity, step)

    def wait_until(self, step: Step, deadline: float) -> None:
        step.row.deadline = deadline
        heappush(self.deadlines, (deadline, next(self._tie_breaker), step))

    def pause(self, step: Step, state: StepState = StepState.WAITING) -> None:
        """A waiting step holds neither a slot, nor the lane, nor counts."""
        self._release_counts(step)
        step.state, step.row.status, step.row.note = state, "waiting", None
        self.record(step.row)
        self.admission.release(step)

    def park(self, step: Step, wanted: set[int]) -> None:
        step.state, step.activity = StepState.PARKED, None
        self.parked[step] = wanted
        if self.temp is not None and (scope := self.temp.scope_with_makers(step, wanted)):
            self.to_remake[scope] = None
        self.admission.release_slots(step)
        self._release_counts(step)

    def drop(self, step: Step) -> None:
        """Forget an idle step, as a killed process would. Its row stays as it is."""
        self._release_counts(step)
        self.admission.release(step)
        self.parked.pop(step, None)
        del self.live[step.row.id]
        step.state, step.activity, step.scopes = StepState.SETTLED, None, {}

    def wake(self, step: Step) -> None:
        step.row.deadline = None
        self.sleeping.discard(step)
        if step.activity is not None:
            self.attempt(step, step.activity.wake)
        else:
            self.queue(step)

    def back_off(self, step: Step) -> None:
        if step.state is StepState.STOPPING:
            self.cancel(step)
        else:
            self.sleeping.add(step)
            self.wait_until(step, step.row.retry_at or self.now)
            self.pause(step, StepState.BACKING_OFF)

    def succeed(self, step: Step, outcome: Succeeded, port: str | None = None) -> None:
        if step.group is not None:
            step.group.succeeded(step, outcome)
            return
        row = step.row
        if self.run.shared.is_set_by(step.plan.node):
            try:
                outcome = self._with_shared_sets(step, outcome)
            except StepError as error:
                self.fail(step, error.failure)
                return
        row.result, row.port = outcome.fields, port
        if row.remake is not None and not is_as_before(row, outcome):
            row.remake = None
        if outcome.sets:
            sets = {state_key(step.plan.node.module, name): value for name, value in outcome.sets.items()}
            row.sets = (row.sets or {}) | sets
            to_store = self.run.store(step, sets)
            # Later steps may have set the same variables since it first did.
            self.instructions += to_store if row.remake is None else ()
        self.end_row(row, "completed")
        self.settle_completed(step)

    def fail(self, step: Step, failure: Failed, inner: Error | None = None) -> None:
        """A try has failed: back off for another, or settle. `inner` is the error of a step inside this one."""
        if step.group is not None:
            step.group.failed(step, failure, inner)
            return
        row, retry = step.row, step.plan.retry
        row.error = inner or Error(failure.code, failure.message, row.id, row.attempts)
        row.causes, row.traceback, row.outcome_unknown = tuple(failure.causes), failure.traceback or None, False
        step.activity = step.fault = None
        if failure.fatal and self.fatal is None:
            self.fatal, step.state = row.error, StepState.STOPPING
            self.to_halt.append(self.root)
        if (
            retry is None
            or row.retries_used >= retry.times
            or (retry.on and {failure.code, *failure.causes}.isdisjoint(retry.on))
            or (self.fatal and step.state is StepState.STOPPING)
        ):
            self.end_row(row, "failed")
            self.settle_failed(step)
        else:
            try:
                row.retry_at = self.now + wait_before_retry(self.plan, step, retry, failure, self.start.run_id)
            except StepError as error:
                row.retries_used = retry.times
                self.fail(step, replace(failure, message=f"{failure.message}; it is not tried again: {error}"), inner)
                return
            row.retries_used += 1
            self.back_off(step)

    def cancel(self, step: Step) -> None:
        """A step was stopped, before it began or midway. Its row keeps what a resume needs."""
        row = step.row
        if step.fault is not None:
            self.fail(step, step.fault)
        elif step.group is not None:
            step.group.cancelled(step)
        elif not row.began:
            self.skip(step, "run_stopped")
        else:
            row.status, row.ended_at = "cancelled", self.now
            self.record(row)
            step.scope.stopped += 1
            self._settle(step, Mark(None, "run_stopped", row.began, blocks=True))

    def skip(self, step: Step, reason: SkipReason, mark: Mark | None = None) -> None:
        # A stop while `temp` files are made again must not cost the results that they may yet confirm.
        if not (self.is_remaking and reason == "run_stopped" and step.row.status == "completed"):
            self.renew(step)
            step.row.status, step.row.reason = "skipped", reason
            self.record(step.row)
            self.skip_body(step)
        step.scope.stopped += reason == "run_stopped"
        self._settle(step, mark or Mark(None, reason, step.floor, blocks=reason == "run_stopped"))

    def skip_body(self, loop: Step) -> None:
        loops = [(loop.row.id, loop.plan)]
        for path, plan in loops:
            for member in plan.body.nodes if plan.body else ():
                row = self.run.row(f"{path}/{member.id}", member.id)
                row.status, row.reason = "skipped", "loop_body_not_entered"
                self.record(row)
                loops.append((row.id, member))

    def renew(self, step: Step) -> None:
        """Drop what an earlier attempt recorded of a step, but for its place and its tries."""
        old = step.row
        # A try that was parked or reused may not count among the attempts, but has left its arguments.
        if old.began or old.attempts or old.reason:
            self._forget_inside(step)
            step.row = old.renewed()

    def settle_completed(self, step: Step) -> None:
        row = step.row
        step.pass_on(row.result or {})
        self._settle(step, Mark(row.port or OK, "branch_not_taken", row.ended, False, step.worked or step.follows_work))

    def settle_failed(self, step: Step) -> None:
        plan, scope = step.plan, step.scope
        routed = bool(plan.handlers or plan.error_leaves) and self.fatal is None
        if ERROR in plan.variables:
            scope.frame[plan.variables[ERROR]] = to_builtins(step.row.error)
        self._settle(step, Mark(ERROR, "upstream_failed", step.row.ended, blocks=not routed, worked=True))
        if routed and not plan.error_leaves:
            scope.undecided[plan.index] = (step, set(plan.handlers))
        else:
            self.decide(step, handled=routed)

    def settle_beside(self, step: Step, failed: Step) -> None:
        """Settle a member of a group in which another has failed."""
        blocks = step.scope.marks[failed.plan.index].blocks
        self._settle(step, Mark(None, "upstream_failed", step.row.ended, blocks, worked=True))

    def decide(self, failed: Step, handled: bool) -> None:
        scope = failed.scope
        if handled != failed.row.handled:
            failed.row.handled = handled
            self.record(failed.row)
        if handled:
            if self.temp is not None:
                self.temp.step_done(failed)
            return
        scope.unhandled.append(failed)
        # Where something further out may catch the failure, the steps beside it finish, so that it sees no race.
        if not scope.catchable and not self.options.keep_going:
            self.to_halt.append(scope.halts or scope)
        if scope.owner is not None and (scope.catchable or not self.options.keep_going):
            scope.owner.drain()

    def _start_activity(self, step: Step) -> None:
        row, given = step.row, self.run.given(step)
        if row.arguments and step.plan.computed:
            # Arguments are worked out once: the state or files that they read may have changed since.
            given = given | {name: row.arguments[name] for name in step.plan.computed if name in row.arguments}
        row.arguments = step.inputs = node_inputs(self.run, step, given)
        activity = step.activity = self._activities[type(step.plan.node)](self, step)
        activity.start()

    def _with_shared_sets(self, step: Step, unfinished: Succeeded) -> Succeeded:
        reads = self.run.reads_for_result(step)
        step.row.read = reads.shared() or None
        outcome = Secrets(self.plan.secrets).guard(step.plan.binding.finish_later(reads, unfinished))
        if isinstance(outcome, Failed):
            raise StepError.of(outcome)
        assert isinstance(outcome, Succeeded)
        return outcome

    def _release_counts(self, step: Step) -> None:
        if self.claims is not None and step.claim is not None:
            self.claims.release(step)

    def _forget_inside(self, step: Step) -> None:
        if step.plan.has_scopes:
            self.instructions.append(self.run.forget_inside(step))

    def end_row(self, row: Row, status: StepStatus) -> None:
        row.status, row.ended, row.ended_at = status, self.run.stamp(), self.now
        if row.remake is not None and status == "completed":
            row.began, row.ended = row.remake.began, row.remake.ended
        row.deadline, row.outcome_unknown, row.forced, row.remake = None, False, False, None
        self.record(row)

    def _settle(self, step: Step, mark: Mark) -> None:
        scope, plan = step.scope, step.plan
        if step.blocked_by is not None:
            mark.blocks, mark.reason = True, step.blocked_by
        scope.marks[plan.index] = mark
        scope.latest = max(scope.latest, mark.stamp)
        del scope.steps[plan.index]
        self.live.pop(step.row.id, None)
        self.sleeping.discard(step)
        self.admission.release(step)
        step.state, step.activity = StepState.SETTLED, None
        if step.claim is not None:
            self._release_counts(step)
        if self.temp is not None:
            self.parked.pop(step, None)
            is_skipped = step.row.status == "skipped" and step.row.reason != "not_selected"
            if (mark.exit and step.row.status == "completed") or (is_skipped and not mark.blocks):
                self.temp.step_done(step)
        for variable in plan.releases:
            scope.readers[variable] -= 1
            if not scope.readers[variable]:
                scope.frame.pop(variable, None)
        for successor in plan.successors:
            scope.unsettled_sources[successor] -= 1
            if not scope.unsettled_sources[successor]:
                self.agenda.append((scope, successor))
        scope.unsettled_nodes -= 1
        if not scope.unsettled_nodes:
            self.agenda.append((scope, None))
