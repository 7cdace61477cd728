"""The activities of stages, calls, switches, `let`s and ends."""

from typing import Any

from pipec_model.graph import nodes as graph
from pipec_runtime.jobs.job import Cancelled, Failed, Job, Reads, StepError, Submission, Succeeded, Task
from pipec_runtime.jobs.needs import ONE_CPU
from pipec_runtime.jobs.results import Fields
from pipec_runtime.records.row import Try
from pipec_runtime.records.run import Error
from pipec_runtime.scheduler import control
from pipec_runtime.scheduler.cancellation import halt_scope
from pipec_runtime.scheduler.demands import Demands
from pipec_runtime.scheduler.durations import timeout_of
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.messages import Cancel, JobEnded, JobUpdated, KeepTry, Start, StepEvent
from pipec_runtime.scheduler.outcomes import fail_with, first_failure, outputs_of
from pipec_runtime.scheduler.tree import Activity, Scope, Step, StepState


class NodeActivity(Activity):
    def __init__(self, engine: Engine, step: Step) -> None:
        self.engine = engine
        self.step = step
        self.node: Any = step.plan.node

    def read(self) -> Reads:
        """Take what the step reads, and record the part that its inputs do not show."""
        reads = self.engine.run.reads(self.step)
        if self.step.plan.reads:
            self.step.row.read = reads.shared()
        return reads

    def variables(self) -> dict[str, Any]:
        """What the step's expressions see now."""
        return self.engine.run.reads(self.step).variables()

    def timeout(self) -> float | None:
        return timeout_of(self.engine.plan, self.step, self.node)

    def timed_out(self) -> Failed:
        return Failed.by_timeout(self.timeout() or 0)


class StageActivity(NodeActivity):
    node: graph.StageNode
    _shortfall: str | None = None

    def start(self) -> None:
        engine, step, row = self.engine, self.step, self.step.row
        if (submitted := row.live_job) is None:
            engine.run.require_files(step.plan.join, step.inputs, engine.temp.absent if engine.temp else ())
        if step.plan.task is None:
            plan, place, prefix = engine.plan, engine.start.place, engine.options.prefix_of(self.node)
            key, state_types = f"{plan.identity}/{id(step.plan)}", plan.state_types(self.node.module)
            step.plan.task = Task(key, self.node, plan.graph.types, state_types, place, plan.secrets, prefix)
        reads = self._reads_as_recorded() if submitted else self.read()
        job = self._job = Job(row.id, row.began, row.attempts, step.plan.task, reads, step.scope.timed)
        job.computed_timeout = self.timeout()
        start = Start(job, step.follows_work, row.forced or step.scope.forced, step.group.key if step.group else None)
        self._try_before, earlier_folder = row.last_try, row.folder_number
        if submitted and row.last_try:
            job.batch, job.submitted, job.needs = submitted.backend, submitted, row.last_try.needs or ONE_CPU
            job.folder_number = row.last_try.folder
        else:
            if row.last_try is not None:
                engine.instructions.append(KeepTry(row.position, row.last_try))
            row.last_try, row.digests = Try(row.began, row.attempts, engine.now), None
            job.folder_number = row.last_try.folder = row.remake.folder if row.remake else None
            if engine.demands is not None:
                self._give(engine.demands, start, row.last_try)
        if (temp := engine.temp) is not None:
            job.temp_inputs = tuple(temp.read_by_job(step, reads.values()))
            start.lacks_files = not submitted and not temp.absent.isdisjoint(job.temp_inputs)
            if self.node.temp:
                temp.try_began(step, row.folder_number, earlier_folder)
                # A channel group cannot wait for files to be made again, and state must not name missing ones.
                start.may_lack_files = not (self.node.sets or any(owner.group for owner in step.ancestors()))
        # What became of a batch job can always be found out.
        row.outcome_unknown = not step.plan.repeatable and job.batch is None
        engine.working[step] = None
        engine.instructions.append(start)

    def _give(self, demands: Demands, start: Start, record: Try) -> None:
        demand = self.step.demand
        start.fault = demand.fault
        self.step.row.note = self._shortfall = demands.give(self.step, start.job)
        record.needs = None if demand.needs == ONE_CPU else demand.needs
        if demand.batch:
            record.job = Submission(demand.batch)

    def _reads_as_recorded(self) -> Reads:
        """State may have changed since the job was given it."""
        reads = self.engine.run.reads(self.step)
        for name, value in (self.step.row.read or {}).items():
            root, _, key = name.partition(".")
            getattr(reads, root)[key] = value
        return reads

    def interrupt(self, kill: bool) -> None:
        if kill:
            self.engine.instructions.append(Cancel(self._job))

    def receive(self, event: StepEvent) -> None:
        row = self.step.row
        assert row.last_try is not None
        if isinstance(event, JobUpdated):
            if event.number == row.last_try.number:
                row.last_try.job = event.job
                self.engine.record(row)
            return
        assert isinstance(event, JobEnded)
        del self.engine.working[self.step]
        if (temp := self.engine.temp) is not None:
            if event.needs_files:
                self._park(temp.absent.intersection(self._job.temp_inputs))
                return
            row.refers = event.refers
            temp.job_ended(row, event.lacks_files)
        row.last_try.usage = event.usage
        if event.reused:
            row.last_try.job = None
        row.reused, row.digests, row.note, row.last_try.ended_at = (
            event.reused,
            event.digests,
            event.warning,
            self.engine.now,
        )
        if self._shortfall and not event.reused:
            row.note = "; ".join(filter(None, (self._shortfall, event.warning)))
        self.step.worked = not event.reused
        match event.outcome:
            case Succeeded() as succeeded:
                self.engine.succeed(self.step, succeeded)
            case Failed() as failed:
                row.last_try.error = Error(failed.code, failed.message, row.id, row.attempts)
                self.engine.fail(self.step, failed)
            case Cancelled(may_have_acted):
                row.outcome_unknown = may_have_acted and not self.step.plan.repeatable
                self.engine.cancel(self.step)

    def _park(self, wanted: set[int]) -> None:
        """Its try did nothing, and does not count."""
        engine, step, row = self.engine, self.step, self.step.row
        row.status, row.outcome_unknown, row.last_try = "pending", False, self._try_before
        row.attempts -= 1
        engine.record(row)
        if step.state is StepState.RUNNING:
            engine.park(step, wanted)
        else:
            engine.cancel(step)


class CallActivity(NodeActivity):
    node: graph.CallNode

    def start(self) -> None:
        engine, step = self.engine, self.step
        if step.demand.fault is not None:
            raise StepError.of(step.demand.fault)
        self._reads = self.read()
        arguments = step.plan.binding.arguments(self._reads)
        block = engine.plan.block(self.node.pipeline)
        known = step.plan.binding.argument_types
        frame = control.frame_of_call(
            block, arguments, lambda: engine.run.flow(block, step.row.id), lambda name, type: known.get(name) != type
        )
        if (timeout := self.timeout()) is not None:
            engine.wait_until(step, step.row.deadline or engine.now + timeout)
        engine.open_scope(Scope(block, frame, step, None, step.row.began))

    def wake(self) -> None:
        self.step.abort(self.timed_out())
        for scope in list(self.step.scopes):
            halt_scope(self.engine, scope, kill=True)

    def scope_ended(self, scope: Scope) -> None:
        if self.step.fault is None and (failed := first_failure(scope)):
            fail_with(self.engine, self.step, failed)
        elif scope.stopped or scope.unhandled:
            self.engine.cancel(self.step)
        else:
            outputs = outputs_of(self.engine, scope)
            result = Fields(outputs, unnamed=scope.block.flow.unnamed)
            self.engine.succeed(self.step, self.step.plan.binding.finish(self._reads, result))


class SwitchActivity(NodeActivity):
    node: graph.SwitchNode

    def start(self) -> None:
        self.step.row.read = {}
        port = control.port_taken(self.step, self.variables(), self.step.row.read)
        self.engine.succeed(self.step, Succeeded({port: next(iter(self.step.inputs.values()), None)}), port)


class LetActivity(NodeActivity):
    def start(self) -> None:
        # Its result says the same.
        self.step.row.arguments = None
        self.engine.succeed(self.step, Succeeded(self.step.inputs))


class EndActivity(NodeActivity):
    def start(self) -> None:
        self.engine.succeed(self.step, Succeeded({}))
