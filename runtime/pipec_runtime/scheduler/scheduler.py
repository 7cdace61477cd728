"""The scheduler's interface: take an event, move everything that can move, and give the instructions."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from heapq import heappop
from math import inf
from typing import Any

from pipec_model.errors import PipecError
from pipec_model.graph import nodes as graph
from pipec_runtime.jobs.job import Failed, StepError
from pipec_runtime.jobs.machine import Machine
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import Error
from pipec_runtime.scheduler import loops, pools, scope_replay, tasks, waits
from pipec_runtime.scheduler.cancellation import give_up, halt_scope, halt_steps
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.joins import node_inputs
from pipec_runtime.scheduler.messages import (
    CountsDecided,
    Ending,
    Event,
    Instruction,
    Pulled,
    Replied,
    Stalled,
    Stop,
    Tick,
)
from pipec_runtime.scheduler.outcomes import first_failure, outputs_of
from pipec_runtime.scheduler.readiness import make_ready
from pipec_runtime.scheduler.remaking import note_scope, reopen_makers
from pipec_runtime.scheduler.run_state import RunStart
from pipec_runtime.scheduler.temp_files import TempFiles, source_values
from pipec_runtime.scheduler.tree import Activity, Scope, ScopeState, Step, StepState
from pipec_runtime.scheduler.validation import validate_state


def _list_loop(engine: Engine, step: Step) -> Activity:
    return (loops.ListLoopActivity if step.group is None else pools.PoolActivity)(engine, step)


_ACTIVITIES: dict[type, Callable[[Engine, Step], Activity]] = {
    graph.StageNode: tasks.StageActivity,
    graph.CallNode: tasks.CallActivity,
    graph.SwitchNode: tasks.SwitchActivity,
    graph.EndNode: tasks.EndActivity,
    graph.MapNode: _list_loop,
    graph.FilterNode: _list_loop,
    graph.ForeachNode: _list_loop,
    graph.ForNode: loops.ListLoopActivity,
    graph.LetNode: tasks.LetActivity,
    graph.WhileNode: loops.WhileActivity,
    graph.AskNode: waits.ReplyActivity,
    graph.WaitNode: waits.ReplyActivity,
    graph.SignalNode: waits.SignalActivity,
    graph.SleepNode: waits.SleepActivity,
}

# So that a long stretch with no job in it is still committed, and can be stopped.
_MOVES_AT_ONCE = 2000


class Scheduler:
    """`past` holds the rows of earlier attempts, and `seconds_worked` what they used of the budget.
    The `stops` take effect as soon as they are replayed.

    While it is `busy`, `handle` has more to do without any event. Once it has an `ending`, the run is over.
    """

    def __init__(
        self,
        plan: Plan,
        start: RunStart,
        options: Options,
        machine: Machine,
        past: dict[str, Row],
        seconds_worked: float = 0.0,
        stops: Sequence[Stop] = (),
    ) -> None:
        self._engine = Engine(plan, start, options, machine, past, _ACTIVITIES)
        # The driver keeps these up to date, as `shared_state` describes.
        self.shared_values = self._engine.run.shared.stored
        self._steps_allowed = options.steps
        self._stopped = False
        self._stops_after_replay = list(stops)
        self.seconds_worked = seconds_worked
        self.busy = True
        self.ending: Ending | None = None
        # The `temp` folders that the run's outputs wait for, and the steps that have made their files again.
        self._wanted_at_the_end: set[int] = set()
        self._remade: set[str] = set()
        self._stops: list[Stop] = []

    def allow_jobs(self, count: int) -> None:
        self._engine.allow_jobs(count)

    @property
    def absent_folders(self) -> set[int]:
        return self._engine.temp.absent if self._engine.temp else set()

    @property
    def wants_a_replay(self) -> bool:
        """Whether `temp` files have to be made again, and no work stands in the way of `replay`."""
        return bool(self._engine.parked or self._wanted_at_the_end) and not (self.is_working or self.ending)

    def replay(self, past: dict[str, Row]) -> None:
        """Go on from the rows as they are now recorded, with the makers of the wanted files reopened."""
        old = self._engine
        wanted = self._wanted_at_the_end.union(*old.parked.values())
        reopened = reopen_makers(wanted, TempFiles(old.plan, old.start.place.files, past), past)
        engine = self._engine = Engine(old.plan, old.start, old.options, old.machine, past, _ACTIVITIES)
        engine.now, engine.run.shared.stored = old.now, self.shared_values
        engine.allow_jobs(old.admission.machine.size)
        assert engine.temp is not None and old.temp is not None
        engine.temp.spared = old.temp.spared
        self._record_reopened(reopened)
        self._stops_after_replay, self._stops, self._stopped = self._stops, [], False
        self._wanted_at_the_end, self.busy = set(), True

    def replay_idle_scopes(self, rows_within: Callable[[str, int], Iterable[Row]]) -> None:
        """The same for single passes and calls. Their rows, from a position on, must be recorded as they are now."""
        engine = self._engine
        if not engine.to_remake or self.busy or self.ending:
            return
        assert engine.temp is not None
        for scope in scope_replay.idle_scopes(engine):
            assert scope.entry is not None
            past = {row.id: row for row in rows_within(scope.prefix, scope.entry.position)}
            reopened = reopen_makers(scope_replay.drop(engine, scope), engine.temp, past)
            scope_replay.open_again(engine, scope, past)
            self._record_reopened(reopened)
            self.busy = True

    @property
    def is_working(self) -> bool:
        return self.busy or bool(self._engine.working or self._engine.groups)

    @property
    def is_paused(self) -> bool:
        return self._steps_allowed == 0 and self._engine.root.state is ScopeState.OPEN and not self._engine.groups

    @property
    def needs_a_process(self) -> bool:
        """False when only a person or a signal can move the run on."""
        engine = self._engine
        if self.is_working or self.is_paused:
            return self.is_working
        return bool(engine.sleeping or (engine.claims and engine.claims.wait_for_another_run))

    @property
    def next_deadline(self) -> float | None:
        engine = self._engine
        while engine.deadlines and not self._holds(*engine.deadlines[0]):
            heappop(engine.deadlines)
        deadline = engine.deadlines[0][0] if engine.deadlines else None
        if engine.options.budget is None or not engine.working or engine.fatal is not None:
            return deadline
        return min(engine.now + engine.options.budget - self.seconds_worked, deadline or inf)

    def wants(self, event: Event) -> bool:
        """False for an event that comes too late for its step, or for an earlier try of it."""
        if isinstance(event, (Stop, Tick, CountsDecided)):
            return True
        step = self._engine.live.get(event.step)
        if step is None or step.activity is None:
            return False
        if isinstance(event, (Pulled, Stalled)):
            return step.group is not None and step.group.key == event.group
        return not isinstance(event, Replied) or event.began == step.row.began

    def handle(self, event: Event | None, now: float) -> list[Instruction]:
        """With no event, only go on with what is left to do."""
        engine = self._engine
        if engine.now and self.is_working:
            self.seconds_worked += max(now - engine.now, 0.0)
        engine.now = now
        if isinstance(event, Tick):
            self._pass_deadlines()
        elif isinstance(event, Stop):
            self._stop(event)
        elif isinstance(event, CountsDecided):
            assert engine.claims is not None
            engine.claims.decided(event)
        elif event is not None and self.wants(event):
            step = engine.live[event.step]
            if isinstance(event, Stalled) and step.group is not None:
                step.group.stalled(step, event.message)
            elif step.activity is not None:
                engine.attempt(step, step.activity.receive, event)
        if engine.options.budget is not None:
            self._check_budget(engine.options.budget)
        for _ in range(_MOVES_AT_ONCE):
            self.busy = self._move()
            if not self.busy:
                break
        if engine.temp is not None:
            engine.instructions += engine.temp.instructions()
        instructions, engine.instructions = engine.instructions, []
        return instructions

    def validate_state(self) -> None:
        """For tests: it takes as long as the live tree is large. Raises `AssertionError`."""
        validate_state(self._engine)

    def _record_reopened(self, rows: list[Row]) -> None:
        assert self._engine.temp is not None
        for row in rows:
            self._engine.record(row)
            # Steps whose files differ each time could otherwise delete each other's for ever.
            if row.id in self._remade:
                self._engine.temp.spared.add(row.id)
            self._remade.add(row.id)

    def _move(self) -> bool:
        """Make the most urgent move. Their order gives depth-first lanes, and a replay before any halt or start."""
        engine = self._engine
        if engine.agenda:
            scope, index = engine.agenda.popleft()
            self._close(scope) if index is None else make_ready(engine, scope, index)
        elif engine.to_replay:
            self._open_pass(engine.to_replay.popitem()[0])
        elif engine.to_halt:
            halt_scope(engine, engine.to_halt.pop(), kill=False)
        elif self._stops_after_replay:
            self._stop(self._stops_after_replay.pop(0))
        elif self.is_paused:
            return False
        elif step := engine.admission.next():
            self._begin(step)
        elif loop := engine.admission.next_to_open_a_pass():
            self._open_pass(loop)
        else:
            return engine.admission.release_idle()
        return True

    def _open_pass(self, loop: Step) -> None:
        if loop.activity is not None:
            loop.activity.open_pass()

    def _begin(self, step: Step) -> None:
        engine, most = self._engine, self._engine.options.max_nodes
        if step.row.position >= most and engine.fatal is None:
            give_up(engine, Failed("limit_exceeded", f"the run needs more steps than --max-nodes, {most:,}"), step)
            if step.state is StepState.SETTLED:
                return
        if engine.temp is not None and (wanted := _absent_but_needed(engine, engine.temp, step)):
            engine.park(step, wanted)
            return
        if engine.claims is not None and not engine.claims.admit(step):
            return
        if self._steps_allowed and (step.group or not step.plan.has_scopes):
            self._steps_allowed -= 1
        if step.group is None:
            engine.begin(step)
        else:
            step.group.begin()

    def _close(self, scope: Scope) -> None:
        owner = scope.owner
        if self._engine.temp is not None:
            self._engine.temp.scope_ended(scope)
            note_scope(scope)
        if owner is None:
            self.ending = self._ending(scope)
        elif owner.activity is not None:
            del owner.scopes[scope]
            self._engine.admission.watch(owner)
            self._engine.attempt(owner, owner.activity.scope_ended, scope)

    def _ending(self, root: Scope) -> Ending | None:
        """None while the outputs wait for `temp` files."""
        engine = self._engine
        if engine.fatal is not None:
            return Ending("failed", error=engine.fatal)
        if (failed := first_failure(root)) and not (self._stopped and root.stopped):
            return Ending("failed", error=failed.row.error)
        if root.stopped:
            return Ending("cancelled")
        try:
            is_partial = engine.start.selected is not None
            outputs = outputs_of(engine, root, partial=is_partial)
            wanted = engine.temp.wanted_at_the_end(root, outputs, is_partial) if engine.temp else set()
            self._wanted_at_the_end = wanted & self.absent_folders
            if self._wanted_at_the_end:
                return None
            engine.run.require_files(root.block.end, outputs)
            if engine.temp is not None:
                engine.temp.run_completed(wanted)
            return Ending("completed", outputs)
        except StepError as error:
            return Ending("failed", error=Error(error.failure.code, error.failure.message, graph.OUTPUT, 0))
        except PipecError as error:
            return Ending("failed", error=Error("step_failed", error.message, graph.OUTPUT, 0))

    def _stop(self, stop: Stop) -> None:
        engine = self._engine
        self._stops.append(stop)
        if stop.step is None:
            engine.abandoned, self._stopped = self._stopped, True
            halt_scope(engine, engine.root, kill=True)
        elif step := engine.live.get(stop.step):
            step.row.stopped_by = stop.by
            engine.record(step.row)
            halt_steps(engine, [step], kill=True)

    def _pass_deadlines(self) -> None:
        engine = self._engine
        while engine.deadlines and engine.deadlines[0][0] <= engine.now:
            deadline, order, step = heappop(engine.deadlines)
            if self._holds(deadline, order, step):
                engine.wake(step)

    def _holds(self, deadline: float, _: int, step: Step) -> bool:
        return step.row.deadline == deadline and self._engine.live.get(step.row.id) is step

    def _check_budget(self, budget: float) -> None:
        engine = self._engine
        if self.seconds_worked >= budget and engine.fatal is None and engine.live:
            failure = Failed("budget_exceeded", f"the run has used its budget of {budget:g}s of work (--budget)")
            give_up(engine, failure, next(iter(engine.working or engine.live.values())))


def _absent_but_needed(engine: Engine, temp: TempFiles, step: Step) -> set[int]:
    """The `temp` folders that must be there before a step begins. A stage finds out for itself, as it may be reused."""
    values: list[Any] = []
    if step.group is not None:
        values = [value for each in step.group.members for value in source_values(step.scope, each.plan.all_sources)]
    elif temp.shows_files(step.plan.node):
        # A fault comes up again when the step starts.
        with suppress(StepError):
            values = list(node_inputs(engine.run, step, engine.run.given(step)).values())
        if isinstance(step.plan.node, graph.AskNode | graph.SignalNode):
            temp.keep(values)
    return temp.named_in(values) & temp.absent
