"""The activities of loops. Each pass is a scope, opened only when there is room for it."""

from math import inf
from typing import Any

from pipec_model.graph import nodes as graph
from pipec_model.graph.nodes import CONCURRENCY, DONE, ITEM, KEY, START
from pipec_runtime.jobs.job import Failed, StepError, Succeeded
from pipec_runtime.scheduler import control
from pipec_runtime.scheduler.joins import Evaluation, computed_value, delivered_value
from pipec_runtime.scheduler.messages import Report
from pipec_runtime.scheduler.outcomes import fail_with, first_failure
from pipec_runtime.scheduler.tasks import NodeActivity
from pipec_runtime.scheduler.temp_files import source_values
from pipec_runtime.scheduler.tree import Scope, Step, StepState

# A resume replays the passes of an earlier attempt at once, unless none was under way and so many need new work.
_MOST_REOPENED = 1000


class LoopActivity(NodeActivity):
    node: graph.LoopNode

    def start(self) -> None:
        self.opened = 0
        self.floor = self.step.row.began
        self.step.row.passes = 0
        assert self.step.plan.body is not None
        self.body = self.step.plan.body
        self.keys: list[str] | None = None
        # For each list that is read outside the loop, its elements by pass.
        self._collected: dict[str, dict[int, Any]] = {field: {} for field in self.body.collected}
        self._gives_done = not (isinstance(self.node, graph.ForNode) or self.engine.run.cuts_short(self.step))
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
                self.pass_gave(scope, self._value_of(scope) if self._gives_done else None)
            except StepError as error:
                failure = error.failure
                self.note_failure(scope.number, Failed(failure.code, f"pass {scope.number}: {failure.message}"))
                self.step.drain()
            else:
                for field, source in self.body.collected.items():
                    if scope.marks[source.index].exit == source.exit:
                        self._collected[field][scope.number] = scope.frame.get(source.variable or "")
                self.step.row.passes = (self.step.row.passes or 0) + 1
                self.engine.instructions.append(Report(self.step.row))
        self.go_on()

    def pass_gave(self, scope: Scope, value: Any) -> None:
        """Take the value of a pass that completed."""

    def go_on(self) -> None:
        """Open the passes that may start, or end the loop."""

    def open(self, port: str, value: Any) -> None:
        frame = control.frame_of_pass(self.step.plan, self.opened, port, value)
        key = None if self.keys is None else self.keys[self.opened]
        self.engine.open_scope(Scope(self.body, frame, self.step, self.opened, self.floor, key))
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
            lists = {field: [each[number] for number in sorted(each)] for field, each in self._collected.items()}
            engine.succeed(step, Succeeded({DONE: value, **lists} if self._gives_done else lists))

    def concurrency(self) -> float:
        if isinstance(self.node, graph.ListLoopNode):
            concurrency = control.whole_number(self.node.concurrency or "1", self.variables(), CONCURRENCY, least=1)
        elif CONCURRENCY in self.step.inputs:
            concurrency = control.at_least(self.step.inputs[CONCURRENCY], CONCURRENCY, least=1)
        else:
            return inf if self.node.parallel else 1
        self.engine.allow_jobs(concurrency)
        return concurrency

    def note_failure(self, number: int, failure: Step | Failed) -> None:
        if self._lowest_failure is None or number < self._lowest_failure[0]:
            self._lowest_failure = number, failure

    def _value_of(self, scope: Scope) -> Any:
        for inlet in scope.block.end.inlets:
            if inlet.argument is None:
                found, value = delivered_value(scope, inlet)
            else:
                found, value = computed_value(self.engine.run, scope, self.step.row.id, inlet)
            if found or (inlet.port.optional and isinstance(self.node, graph.MapNode)):
                return value
            raise StepError("output_missing", f"no value reached `{self.node.id}.end`")
        return None


class ListLoopActivity(LoopActivity):
    node: graph.ListLoopNode | graph.ForNode

    def start(self) -> None:
        super().start()
        self._items = control.items_of(self.step.inputs, self.engine.options)
        if isinstance(self.node, graph.ForNode) and (key := self.step.plan.join.deferred.get(KEY)):
            variables = self.engine.run.variables(key, self.step.scope, self.step.row.id)
            self.keys = control.keys_of(self.node, self._items, Evaluation(key, self.step.scope, variables))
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
        if not step.scopes and step.state is StepState.RUNNING and self._has_room():
            self.open(ITEM, self._items[self.opened])
        if self._was_running():
            self.engine.to_replay[step] = None
        elif not step.scopes:
            result = control.result_of_list_loop(self.node, self._items, self._given)
            self.finish(result, complete=self.opened == len(self._items))
        elif self._has_room():
            self.engine.admission.want_a_pass(step)

    def open_pass(self) -> None:
        if self._was_running() or (self._has_room() and self.step.state is StepState.RUNNING):
            self.open(ITEM, self._items[self.opened])
            self.go_on()
        elif not self.step.scopes:
            self.go_on()

    def _has_room(self) -> bool:
        step = self.step
        has_items = self.opened < len(self._items)
        return has_items and len(step.scopes) < self._concurrency and step.state is not StepState.STOPPING

    def _was_running(self) -> bool:
        """Whether an earlier attempt started the next pass beside others, which makes it one that has to finish."""
        if self._concurrency == 1 or not self._has_room():
            return False
        label = self.opened if self.keys is None else self.keys[self.opened]
        run, loop = self.engine.run, self.step.row.id
        is_urgent = self._concurrency < inf or len(self.step.scopes) < _MOST_REOPENED or loop in run.interrupted
        return is_urgent and run.has_past(f"{loop}[{label}]/")


class WhileActivity(LoopActivity):
    node: graph.WhileNode

    def start(self) -> None:
        super().start()
        self._carrier = next(iter(self.step.inputs), None)
        self._carried = self.step.inputs[self._carrier] if self._carrier else None
        # The `temp` folders that its lists name.
        self._listed: set[int] = set()
        limit = self.node.limit
        self._limit = None if limit is None else control.whole_number(limit, self.variables(), "limit", least=0)
        self.go_on()

    def pass_gave(self, scope: Scope, value: Any) -> None:
        if (temp := self.engine.temp) is not None:
            self._listed |= temp.named_in(source_values(scope, self.body.collected.values()))
            temp.carried_no_more(self.step, temp.named_in([self._carried]) - temp.named_in([value]) - self._listed)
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
            variables = self.engine.run.reads_for_condition(self.step, self.opened).variables()
            if not control.condition_holds(self.node.condition, variables | carried, self.opened):
                return False
        if control.may_pass_again(self.node, self.opened, self._limit, self.engine.options):
            return True
        self.step.row.note = f"ended at its limit of {self.opened:,} passes"
        return False
