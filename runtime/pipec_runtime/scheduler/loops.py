"""The activities of loops. Each pass is a scope, opened only when there is room for it."""

from typing import Any

from pipec_model.graph import nodes as graph
from pipec_model.graph.nodes import DONE, ITEM, START
from pipec_runtime.jobs.job import Failed, StepError, Succeeded
from pipec_runtime.scheduler import control
from pipec_runtime.scheduler.joins import delivered_value
from pipec_runtime.scheduler.messages import Report
from pipec_runtime.scheduler.outcomes import fail_with, first_failure
from pipec_runtime.scheduler.tasks import NodeActivity
from pipec_runtime.scheduler.tree import Scope, Step, StepState


class LoopActivity(NodeActivity):
    node: graph.LoopNode

    def start(self) -> None:
        self.opened = 0
        self.floor = self.step.row.began
        self.step.row.passes = 0
        self._stopped_passes = 0
        self._lowest_failure: tuple[int, Step | Failed] | None = None

    def scope_ended(self, scope: Scope) -> None:
        assert scope.number is not None
        if failed := first_failure(scope):
            self.note_failure(scope.number, failed)
        elif scope.stopped:
            self._stopped_passes += 1
        else:
            try:
                self.pass_gave(scope, self._value_of(scope))
            except StepError as error:
                failure = error.failure
                self.note_failure(scope.number, Failed(failure.code, f"pass {scope.number}: {failure.message}"))
                self.step.drain()
            else:
                self.step.row.passes = (self.step.row.passes or 0) + 1
                self.engine.instructions.append(Report(self.step.row))
        self.go_on()

    def pass_gave(self, scope: Scope, value: Any) -> None:
        """Take the value of a pass that completed."""

    def go_on(self) -> None:
        """Open the passes that may start, or end the loop."""

    def open(self, port: str, value: Any) -> None:
        frame = control.frame_of_pass(self.node, self.opened, port, value)
        assert self.step.plan.body is not None
        self.engine.open_scope(self.step.plan.body, frame, self.step, self.opened, self.floor)
        self.opened += 1

    def finish(self, value: Any, complete: bool) -> None:
        """End the loop, now that no pass is open. It is `complete` if it wanted no further one."""
        engine, step = self.engine, self.step
        if self._lowest_failure and not (self._stopped_passes and (step.scope.catchable or step.may_catch())):
            lowest = self._lowest_failure[1]
            engine.fail(step, lowest) if isinstance(lowest, Failed) else fail_with(engine, step, lowest)
        elif self._stopped_passes or not complete:
            engine.cancel(step)
        else:
            if not self.opened:
                engine.skip_body(step)
            engine.succeed(step, Succeeded({DONE: value}))

    def concurrency(self) -> int:
        assert isinstance(self.node, graph.ListLoopNode)
        concurrency = control.whole_number(self.node.concurrency or "1", self.variables(), "concurrency", least=1)
        self.engine.allow_jobs(concurrency)
        return concurrency

    def note_failure(self, number: int, failure: Step | Failed) -> None:
        if self._lowest_failure is None or number < self._lowest_failure[0]:
            self._lowest_failure = number, failure

    def _value_of(self, scope: Scope) -> Any:
        for inlet in scope.block.end.inlets:
            found, value = delivered_value(scope, inlet)
            if found or (inlet.port.optional and isinstance(self.node, graph.MapNode)):
                return value
            raise StepError("output_missing", f"no value reached `{self.node.id}.end`")
        return None


class ListLoopActivity(LoopActivity):
    node: graph.ListLoopNode

    def start(self) -> None:
        super().start()
        self._items = control.items_of(self.step.inputs, self.engine.options)
        self._concurrency = self.concurrency()
        self.step.row.total = len(self._items)
        self._given: list[Any] = [None] * len(self._items)
        self.go_on()

    def pass_gave(self, scope: Scope, value: Any) -> None:
        assert scope.number is not None
        self._given[scope.number] = value
        if scope.wrote_state:
            self.floor = scope.latest

    def go_on(self) -> None:
        step = self.step
        while self._has_room() and (self._was_running() or (not step.scopes and step.state is StepState.RUNNING)):
            self.open(ITEM, self._items[self.opened])
        if not step.scopes:
            result = control.result_of_list_loop(self.node, self._items, self._given)
            self.finish(result, complete=self.opened == len(self._items))
        elif self._has_room():
            self.engine.want_a_pass[step] = None

    def open_pass(self) -> None:
        if self._has_room() and self.step.state is StepState.RUNNING:
            self.open(ITEM, self._items[self.opened])
            self.go_on()

    def _has_room(self) -> bool:
        step = self.step
        return (
            self.opened < len(self._items)
            and len(step.scopes) < self._concurrency
            and step.state is not StepState.STOPPING
        )

    def _was_running(self) -> bool:
        """Whether an earlier attempt started the next pass beside others, which makes it one that has to finish."""
        return self._concurrency > 1 and self.engine.run.has_past(f"{self.step.row.id}[{self.opened}]/")


class WhileActivity(LoopActivity):
    node: graph.WhileNode

    def start(self) -> None:
        super().start()
        self._carrier = next(iter(self.step.inputs), None)
        self._carried = self.step.inputs[self._carrier] if self._carrier else None
        limit = self.node.limit
        self._limit = None if limit is None else control.whole_number(limit, self.variables(), "limit", least=0)
        self.go_on()

    def pass_gave(self, scope: Scope, value: Any) -> None:
        self._carried = value
        self.floor = scope.latest

    def go_on(self) -> None:
        if self.step.row.passes != self.opened:
            self.finish(None, complete=False)
        elif not self._wants_a_pass():
            self.finish(self._carried if self._carrier else self.opened, complete=True)
        elif self.step.state is StepState.STOPPING:
            self.finish(None, complete=False)
        else:
            self.open(START, self._carried)

    def _wants_a_pass(self) -> bool:
        if self.node.condition is not None:
            carried = {self._carrier: self._carried} if self._carrier else {}
            if not control.condition_holds(self.node.condition, self.variables() | carried, self.opened):
                return False
        if control.may_pass_again(self.node, self.opened, self._limit, self.engine.options):
            return True
        self.step.row.note = f"ended at its limit of {self.opened:,} passes"
        return False
