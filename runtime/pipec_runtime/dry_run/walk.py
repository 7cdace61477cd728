"""A dry run: what each step would do, as far as reused results tell.

It walks the scheduler's own scopes, with its rules for joins and control, but no step acts. A value still to come is
`Pending`. A node is *in doubt* when such a value decides whether it runs at all.
"""

from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

from pipec_model.errors import PipecError
from pipec_model.graph import nodes
from pipec_model.graph.nodes import DONE, ERROR, ITEM, OK, START, state_key
from pipec_model.values.cel.evaluate import compile_expression
from pipec_runtime.dry_run.predictions import Pending, Prediction, Predictor, pending_in
from pipec_runtime.jobs.job import Reads, StepError, Succeeded
from pipec_runtime.jobs.results import Fields
from pipec_runtime.options import Options
from pipec_runtime.plan import Block, Inlet, Plan, PlanNode, Source
from pipec_runtime.records.row import Row
from pipec_runtime.scheduler import control, joins
from pipec_runtime.scheduler.readiness import reason_to_skip
from pipec_runtime.scheduler.run_state import RunStart, RunState
from pipec_runtime.scheduler.tree import Mark, Scope, Step

# A loop or call yields each scope inside it to be walked, so that nothing recurses.
_Walk = Generator[Scope, None, Succeeded | Pending]


class _Uncertain(Mark):
    """The mark of a node that may leave by any port, or with an `exit` by that one or by `error`."""

    pending: Pending | None = None


def predict(plan: Plan, start: RunStart, options: Options, predictor: Predictor) -> list[Prediction]:
    """The steps that may run, in lane order."""
    walker = _Walker(plan, start, options, predictor)
    stack = [walker.walk(Scope(plan.block(), dict(start.inputs), None, None, 0))]
    while stack:
        inner = next(stack[-1], None)
        stack.pop() if inner is None else stack.append(walker.walk(inner))
    return walker.steps


class _Walker:
    def __init__(self, plan: Plan, start: RunStart, options: Options, predictor: Predictor) -> None:
        self.steps: list[Prediction] = []
        self._plan, self._start, self._options, self._predictor = plan, start, options, predictor
        self._run = RunState(plan, start, {})

    def walk(self, scope: Scope) -> Iterator[Scope]:
        for plan in scope.block.in_running_order():
            yield from self._visit(Step(scope, plan, Row(scope.prefix + plan.id, plan.id, 0, "pending")))

    def _visit(self, step: Step) -> Iterator[Scope]:
        scope, plan = step.scope, step.plan
        if self._start.leaves_out(step):
            scope.marks[plan.index] = Mark(None, "not_selected", 0)
            return
        marks = joins.marks_for(scope, plan)
        step.follows_work |= any(mark.worked and source.variable is None for source, mark in marks.items())
        if (runs := _runs(step, marks)) is False:
            scope.marks[plan.index] = Mark(None, "branch_not_taken", 0)
            return
        if len(self.steps) >= self._options.max_nodes:
            raise PipecError("input_invalid", f"the run needs more steps than --max-nodes, {len(self.steps):,}")
        prediction = Prediction(step.row.id, plan.id, "run", "")
        self.steps.append(prediction)
        doubt = runs if isinstance(runs, Pending) else None
        outcome: Succeeded | Pending
        if doubt:
            prediction.plan, prediction.why = "unknown", f"whether it runs hangs on `{doubt.step}`"
            outcome = self._give_up(step, doubt)
        else:
            try:
                outcome = yield from self._follow(step, prediction)
            except (StepError, PipecError) as error:
                prediction.plan, prediction.why = "run", f"it would fail: {error}"
                outcome = doubt = self._give_up(step, Pending(step.row.id))
        self._settle(step, outcome, doubt)

    def _follow(self, step: Step, prediction: Prediction) -> _Walk:
        scope, plan, node = step.scope, step.plan, step.plan.node
        if plan.first_of_group or (isinstance(node, nodes.StageNode) and plan.binding.has_channels):
            prediction.why, step.worked = "steps with channels are never reused", True
            return self._give_up(step, Pending(step.row.id))
        given = {inlet.port.name: found for inlet in plan.join.inlets if (found := _pending_at(scope, inlet))}
        step.inputs = joins.node_inputs(
            scope, plan, given | self._run.given(step), lambda: self._run.flow(scope.block, step.row.id)
        )
        reads = self._run.reads(step)
        if isinstance(node, nodes.StageNode):
            outcome = self._predictor.stage(prediction, node, reads, step.follows_work)
            step.worked = outcome is None
            return outcome or self._give_up(step, Pending(step.row.id))
        if isinstance(node, nodes.CallNode):
            prediction.why = "a call is judged by the steps inside it"
            return (yield from self._call(step, node, reads))
        if isinstance(node, nodes.TaskNode):
            prediction.why, step.worked = "questions, waits, signals and sleeps are never reused", True
            return self._give_up(step, Pending(step.row.id))
        if pending := pending_in(reads):
            prediction.why = f"what it decides hangs on `{pending.step}`"
            return self._give_up(step, pending)
        if isinstance(node, nodes.SwitchNode):
            port = step.row.port = control.port_taken(node, reads.variables(), {})
            prediction.why = f"it takes `{port}`"
            return Succeeded({port: next(iter(step.inputs.values()), None)})
        if isinstance(node, nodes.LoopNode):
            prediction.why = "a loop is judged by the steps inside it"
            return (yield from self._while(step, node) if isinstance(node, nodes.WhileNode) else self._list_loop(step))
        prediction.why = "it only marks an end"
        return Succeeded({})

    def _call(self, step: Step, node: nodes.CallNode, reads: Reads) -> _Walk:
        block, binding = self._plan.block(node.pipeline), step.plan.binding
        arguments = binding.arguments(reads, pending_in)
        flow = partial(self._run.flow, block, step.row.id)
        frame = control.frame_of_call(block, arguments, flow, lambda name, _: not isinstance(arguments[name], Pending))
        yield (scope := Scope(block, frame, step, None, 0))
        outputs = {
            inlet.port.name: _value_at(scope, inlet)
            if inlet.sources
            else frame.get(inlet.port.name, Pending(step.row.id))
            for inlet in block.end.inlets
        }
        pending = next((value for value in outputs.values() if isinstance(value, Pending)), None)
        if pending := pending or (pending_in(reads) if node.returns or node.sets else None):
            self._unsettle_state(node, pending)
            return pending
        return binding.finish(reads, Fields(outputs, unnamed=block.flow.unnamed))

    def _list_loop(self, step: Step) -> _Walk:
        items, values = control.items_of(step.inputs, self._options), []
        for number, item in enumerate(items):
            values.append((yield from self._pass(step, number, ITEM, item)))
        if pending := next((value for value in values if isinstance(value, Pending)), None):
            return pending
        return Succeeded({DONE: control.result_of_list_loop(step.plan.node, items, values)})

    def _while(self, step: Step, node: nodes.WhileNode) -> _Walk:
        carrier = next(iter(step.inputs), None)
        variables = self._run.reads(step).variables()
        limit = None if node.limit is None else control.whole_number(node.limit, variables, "limit", least=0)
        passes = 0
        while passes != limit or node.fail_at_limit:
            reads = self._run.reads(step)
            if node.condition is not None:
                if pending := pending_in(reads, compile_expression(node.condition).reads):
                    return self._give_up(step, pending)
                if not control.condition_holds(node.condition, reads.variables(), passes):
                    break
            if not control.may_pass_again(node, passes, limit, self._options):
                break
            value = yield from self._pass(step, passes, START, step.inputs[carrier] if carrier else None)
            if carrier:
                step.inputs[carrier] = value
            passes += 1
        done = step.inputs[carrier] if carrier else passes
        return done if isinstance(done, Pending) else Succeeded({DONE: done})

    def _pass(self, loop: Step, number: int, port: str, value: Any) -> Generator[Scope, None, Any]:
        body = loop.plan.body
        assert body is not None
        yield (scope := Scope(body, control.frame_of_pass(loop.plan.node, number, port, value), loop, number, 0))
        return next((_value_at(scope, inlet) for inlet in body.end.inlets), None)

    def _give_up(self, step: Step, pending: Pending) -> Pending:
        """Follow a node no further. The steps inside it are listed once, with no pass in their ids."""
        unseen = [(step.row.id, step.plan)]
        while unseen:
            path, plan = unseen.pop()
            if plan is not step.plan:
                self.steps.append(Prediction(path, plan.id, "unknown", f"whether it runs hangs on `{pending.step}`"))
            self._unsettle_state(plan.node, pending)
            if block := self._block_inside(plan):
                unseen += ((f"{path}/{each.id}", each) for each in reversed(block.nodes))
        return pending

    def _block_inside(self, plan: PlanNode) -> Block | None:
        return self._plan.block(plan.node.pipeline) if isinstance(plan.node, nodes.CallNode) else plan.body

    def _unsettle_state(self, node: nodes.Node, pending: Pending) -> None:
        if isinstance(node, nodes.TaskNode):
            self._run.state.update((state_key(node.module, name), pending) for name in node.sets)

    def _settle(self, step: Step, outcome: Succeeded | Pending, doubt: Pending | None) -> None:
        scope, node = step.scope, step.plan.node
        known = {} if isinstance(outcome, Pending) else outcome.fields
        step.pass_on(dict.fromkeys(node.outputs, outcome if isinstance(outcome, Pending) else None) | known)
        exit, worked = step.row.port or OK, step.worked or step.follows_work
        if isinstance(outcome, Succeeded):
            self._run.state.update((state_key(node.module, name), value) for name, value in outcome.sets.items())
        if doubt or (isinstance(outcome, Pending) and isinstance(node, nodes.SwitchNode)):
            mark: Mark = _Uncertain(None, "branch_not_taken", 0, False, worked, doubt or Pending(step.row.id))
        elif step.worked or isinstance(outcome, Pending):
            mark = _Uncertain(exit, "branch_not_taken", 0, False, worked, Pending(step.row.id))
        else:
            mark = Mark(exit, "branch_not_taken", 0, False, worked)
        scope.marks[step.plan.index] = mark


def _runs(step: Step, marks: dict[Source, Mark]) -> bool | Pending:
    """A node surely runs if it does with every doubtful connection dead, and surely not if not with all delivered."""
    if step.plan.always or not reason_to_skip(step, marks):
        return True
    doubts = {source: doubt for source, mark in marks.items() if (doubt := _doubt_of(source, mark))}
    if reason_to_skip(step, marks | {source: Mark(source.exit, "branch_not_taken", 0) for source in doubts}):
        return False
    return next(iter(doubts.values()))


def _doubt_of(source: Source, mark: Mark) -> Pending | None:
    return mark.pending if isinstance(mark, _Uncertain) and (mark.exit is None or source.exit == ERROR) else None


def _pending_at(scope: Scope, inlet: Inlet) -> Pending | None:
    for source in inlet.sources:
        mark, home = joins.mark_of(scope, source), scope.outer if source.outside else scope
        value = home.frame.get(source.variable or "") if mark.exit == source.exit else _doubt_of(source, mark)
        if isinstance(value, Pending):
            return value
    return None


def _value_at(scope: Scope, inlet: Inlet) -> Any:
    return _pending_at(scope, inlet) or joins.delivered_value(scope, inlet)[1]
