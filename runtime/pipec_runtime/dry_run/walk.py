"""A dry run: what each step would do, as far as reused results and expressions tell.

It walks the scheduler's own scopes, with its rules for joins and control, but no step acts. A value still to come is
`Pending`. A node is *in doubt* when such a value decides whether it runs at all.
"""

from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

from pipec_model.errors import PipecError
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import DONE, ERROR, ITEM, KEY, OK, START, VALUE, state_key
from pipec_model.values.cel.evaluate import compile_expression
from pipec_runtime.dry_run.pending import Pending, PendingSearch
from pipec_runtime.dry_run.predictions import Prediction, Predictor
from pipec_runtime.jobs.job import Reads, StepError, Succeeded, Task
from pipec_runtime.jobs.results import Fields
from pipec_runtime.options import Options
from pipec_runtime.plan import Argument, Block, Inlet, Plan, PlanNode, Source
from pipec_runtime.plan.expressions import DeadValue
from pipec_runtime.records.row import Row
from pipec_runtime.scheduler import control, joins
from pipec_runtime.scheduler.readiness import follows_work, reason_to_skip
from pipec_runtime.scheduler.run_state import RunStart, RunState
from pipec_runtime.scheduler.tree import Mark, Scope, Step
from pipec_runtime.stages.sheet import read_rows

# A loop or call yields each scope inside it to be walked, so that nothing recurses.
_Walk = Generator[Scope, None, Succeeded | Pending]
_DEAD = Mark(None, "branch_not_taken", 0)


class _Uncertain(Mark):
    """The mark of a node that may leave by any port, or with an `exit` by that one or by `error`."""

    pending: Pending | None = None


class _Undecided(Exception):
    """A condition or key reads a value still to come."""

    def __init__(self, pending: Pending) -> None:
        self.pending = pending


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
        self._pending = PendingSearch()

    def walk(self, scope: Scope) -> Iterator[Scope]:
        for plan in scope.block.in_running_order():
            yield from self._visit(Step(scope, plan, Row(scope.prefix + plan.id, plan.id, 0, "pending")))

    def _visit(self, step: Step) -> Iterator[Scope]:
        scope, plan = step.scope, step.plan
        if self._run.leaves_out(step):
            scope.marks[plan.index] = self._run.stand_in(step) or Mark(None, "not_selected", 0)
            return
        marks = joins.marks_for(scope, plan)
        step.follows_work |= follows_work(plan, marks)
        if blocking := next((marks[source] for source in plan.join.sources if marks[source].blocks), None):
            scope.marks[plan.index] = blocking
            return
        if (runs := _runs(step, marks)) is False:
            scope.marks[plan.index] = _DEAD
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
            except DeadValue:
                self.steps.pop()
                scope.marks[plan.index] = _DEAD
                return
            except _Undecided as undecided:
                prediction.why = f"what it decides hangs on `{undecided.pending.step}`"
                outcome = self._give_up(step, undecided.pending)
            except (StepError, PipecError) as error:
                prediction.plan, prediction.why = "run", f"it would fail: {error}"
                outcome = doubt = self._give_up(step, Pending(step.row.id))
        self._settle(step, outcome, doubt)

    def _follow(self, step: Step, prediction: Prediction) -> _Walk:
        plan, node = step.plan, step.plan.node
        if plan.first_of_group or (isinstance(node, nodes.StageNode) and plan.binding.has_channels):
            prediction.why, step.worked = "steps with channels are never reused", True
            return self._give_up(step, Pending(step.row.id))
        step.inputs = self._inputs(step)
        reads = self._run.reads(step)
        if isinstance(node, nodes.StageNode):
            return self._stage(step, node, reads, prediction)
        if isinstance(node, nodes.CallNode):
            prediction.why = "a call is judged by the steps inside it"
            return (yield from self._call(step, node, reads))
        if isinstance(node, nodes.TaskNode):
            prediction.why, step.worked = "questions, waits, signals and sleeps are never reused", True
            return self._give_up(step, Pending(step.row.id))
        if isinstance(node, nodes.LetNode):
            prediction.why = "it only names a value"
            return Succeeded({VALUE: step.inputs[VALUE]})
        if isinstance(node, nodes.SwitchNode):
            port = step.row.port = self._case_taken(step, reads)
            prediction.why = f"it takes `{port}`"
            return Succeeded({port: next(iter(step.inputs.values()), None)})
        if isinstance(node, nodes.LoopNode):
            prediction.why = "a loop is judged by the steps inside it"
            return (yield from self._while(step, node) if isinstance(node, nodes.WhileNode) else self._list_loop(step))
        prediction.why = "it only marks an end"
        return Succeeded({})

    def _inputs(self, step: Step) -> dict[str, Any]:
        given = dict(self._run.given(step))
        for inlet in step.plan.join.inlets:
            if inlet.port.name not in given and (inlet.argument or self._pending_at(step.scope, inlet)):
                given[inlet.port.name] = self._value_at(step.scope, step.row.id, inlet, step.plan.always)
        return joins.node_inputs(self._run, step, given)

    def _stage(self, step: Step, node: nodes.StageNode, reads: Reads, prediction: Prediction) -> Succeeded | Pending:
        pending = self._pending.in_reads(reads)
        outcome = self._predictor.stage(prediction, node, reads, pending, step.follows_work)
        step.worked = outcome is None
        if outcome is None and pending is None and node.stage == stages.EMPTY:
            outcome = step.plan.binding.finish(reads, None)
        elif outcome is None and pending is None and node.stage == stages.SHEET:
            task = Task("", node, self._plan.graph.types, {}, self._start.place)
            outcome = read_rows(task, step.plan.binding, reads, lambda _: None)
        return outcome or self._give_up(step, Pending(step.row.id))

    def _case_taken(self, step: Step, reads: Reads) -> str:
        _decide_by(self._pending.in_reads(reads))
        for case, condition in step.plan.join.deferred.items():
            value = self._pending.value(_evaluation(condition, step.scope, reads.variables()))
            _decide_by(self._pending.within(value))
            if control.truth(value, condition.expression.text, f"case `{case}`"):
                return case
        return nodes.OTHERWISE

    def _call(self, step: Step, node: nodes.CallNode, reads: Reads) -> _Walk:
        block, binding, search = self._plan.block(node.pipeline), step.plan.binding, self._pending
        arguments = binding.arguments(reads, search.in_reads)
        flow = partial(self._run.flow, block, step.row.id)
        frame = control.frame_of_call(block, arguments, flow, lambda name, _: not search.within(arguments[name]))
        yield (scope := Scope(block, frame, step, None, 0))
        outputs = {
            inlet.port.name: self._value_at(scope, step.row.id, inlet, may_be_dead=True)
            if inlet.sources or inlet.argument
            else frame.get(inlet.port.name, Pending(step.row.id))
            for inlet in block.end.inlets
        }
        pending = search.among(outputs.values()) or (search.in_reads(reads) if node.returns or node.sets else None)
        if pending is None:
            return binding.finish(reads, Fields(outputs, unnamed=block.flow.unnamed))
        self._unsettle_state(node, pending)
        is_passed_on = not (node.returns or node.sets) and outputs.keys() == binding.result_types.keys()
        return Succeeded(outputs) if is_passed_on else pending

    def _list_loop(self, step: Step) -> _Walk:
        node, lists, values = step.plan.node, _no_lists(step), []
        _decide_by(self._pending.among(step.inputs.values(), depth=0))
        items, keys = control.items_of(step.inputs, self._options), None
        if isinstance(node, nodes.ForNode) and (key := step.plan.join.deferred.get(KEY)):
            evaluation = _evaluation(key, step.scope, self._run.variables(key, step.scope, step.row.id))
            keys = control.keys_of(node, items, evaluation, self._key)
        for number, item in enumerate(items):
            values.append((yield from self._pass(step, number, ITEM, item, lists, keys[number] if keys else None)))
        undecided = self._pending.among(values) if isinstance(node, nodes.FilterNode) else None
        return Succeeded({DONE: undecided or control.result_of_list_loop(node, items, values), **lists})

    def _key(self, evaluation: joins.Evaluation) -> Any:
        _decide_by(self._pending.within(key := self._pending.value(evaluation)))
        return key

    def _while(self, step: Step, node: nodes.WhileNode) -> _Walk:
        _decide_by(self._pending.in_reads(reads := self._run.reads(step)))
        carrier, lists = next(iter(step.inputs), None), _no_lists(step)
        limit = None if node.limit is None else control.whole_number(node.limit, reads.variables(), "limit", least=0)
        passes = 0
        while passes != limit or node.fail_at_limit:
            reads = self._run.reads(step)
            if node.condition is not None:
                if pending := self._pending.in_reads(reads, compile_expression(node.condition).reads):
                    return self._give_up(step, pending)
                if not control.condition_holds(node.condition, reads.variables(), passes):
                    break
            if not control.may_pass_again(node, passes, limit, self._options):
                break
            value = yield from self._pass(step, passes, START, step.inputs[carrier] if carrier else None, lists)
            if carrier:
                step.inputs[carrier] = value
            passes += 1
        return Succeeded({DONE: step.inputs[carrier] if carrier else passes, **lists})

    def _pass(
        self, loop: Step, number: int, port: str, value: Any, lists: dict[str, Any], key: str | None = None
    ) -> Generator[Scope, None, Any]:
        """Gives the value for the loop's `end`, and adds to the `lists` that are read outside it."""
        body = loop.plan.body
        assert body is not None
        yield (scope := Scope(body, control.frame_of_pass(loop.plan, number, port, value), loop, number, 0, key))
        for field, source in body.collected.items():
            if doubt := _doubt_of(source, mark := scope.marks[source.index]):
                lists[field] = doubt
            elif mark.exit == source.exit and isinstance(lists[field], list):
                lists[field].append(scope.frame.get(source.variable or ""))
        return next((self._value_at(scope, loop.row.id, inlet, may_be_dead=True) for inlet in body.end.inlets), None)

    def _pending_at(self, scope: Scope, inlet: Inlet) -> Pending | None:
        return self._pending.among(_brought_by(scope, source) for source in inlet.sources)

    def _value_at(self, scope: Scope, step: str, inlet: Inlet, may_be_dead: bool) -> Any:
        if inlet.argument is None:
            if pending := self._pending_at(scope, inlet):
                is_single = len(inlet.sources) == 1 and not inlet.port.port.gather
                return _brought_by(scope, inlet.sources[0]) if is_single else pending
            return joins.delivered_value(scope, inlet)[1]
        try:
            variables = self._run.variables(inlet.argument, scope, step)
            value = self._pending.value(_evaluation(inlet.argument, scope, variables))
        except DeadValue:
            if inlet.optional or may_be_dead:
                return None
            raise
        return value if self._pending.within(value) else joins.checked(inlet, value)

    def _give_up(self, step: Step, pending: Pending) -> Pending:
        """Follow a node no further. The steps inside it are listed once, with no pass in their ids."""
        unseen = [(step.row.id, step.plan)]
        while unseen:
            path, plan = unseen.pop()
            if plan is not step.plan:
                self.steps.append(Prediction(path, plan.id, "unknown", f"whether it runs hangs on `{pending.step}`"))
            self._unsettle_state(plan.node, pending)
            if block := self._block_inside(plan):
                inside = (each for each in block.nodes if self._run.selects(block, each.id))
                unseen += reversed([(f"{path}/{each.id}", each) for each in inside])
        return pending

    def _block_inside(self, plan: PlanNode) -> Block | None:
        return self._plan.block(plan.node.pipeline) if isinstance(plan.node, nodes.CallNode) else plan.body

    def _unsettle_state(self, node: nodes.Node, pending: Pending) -> None:
        if isinstance(node, nodes.TaskNode):
            self._run.state.update((state_key(node.module, name), pending) for name in node.sets)

    def _settle(self, step: Step, outcome: Succeeded | Pending, doubt: Pending | None) -> None:
        node, exit, worked = step.plan.node, step.row.port or OK, step.worked or step.follows_work
        if isinstance(outcome, Pending):
            step.pass_on(dict.fromkeys(step.plan.variables, outcome))
        else:
            step.pass_on(outcome.fields)
            self._run.state.update((state_key(node.module, name), value) for name, value in outcome.sets.items())
        # A stage that was worked out is known not to fail, unlike a loop or call with work inside it.
        may_fail = isinstance(outcome, Pending) or (step.worked and step.plan.has_scopes)
        if doubt or (isinstance(outcome, Pending) and isinstance(node, nodes.SwitchNode)):
            mark: Mark = _Uncertain(None, "branch_not_taken", 0, False, worked, doubt or Pending(step.row.id))
        elif may_fail:
            mark = _Uncertain(exit, "branch_not_taken", 0, False, worked, Pending(step.row.id))
        else:
            mark = Mark(exit, "branch_not_taken", 0, False, worked)
        step.scope.marks[step.plan.index] = mark


def _runs(step: Step, marks: dict[Source, Mark]) -> bool | Pending:
    """A node surely runs if it does with every doubtful connection dead, and surely not if not with all delivered."""
    if not reason_to_skip(step, marks):
        return True
    doubts = {source: doubt for source, mark in marks.items() if (doubt := _doubt_of(source, mark))}
    if reason_to_skip(step, marks | {source: Mark(source.exit, "branch_not_taken", 0) for source in doubts}):
        return False
    return next(iter(doubts.values()))


def _decide_by(pending: Pending | None) -> None:
    if pending is not None:
        raise _Undecided(pending)


def _doubt_of(source: Source, mark: Mark) -> Pending | None:
    return mark.pending if isinstance(mark, _Uncertain) and (mark.exit is None or source.exit == ERROR) else None


def _brought_by(scope: Scope, source: Source) -> Any:
    mark = joins.mark_of(scope, source)
    return scope.up(source.up).frame.get(source.variable or "") if mark.exit == source.exit else _doubt_of(source, mark)


def _evaluation(argument: Argument, scope: Scope, variables: dict[str, Any]) -> joins.Evaluation:
    """A connection that may yet be delivered is not dead, but pending."""
    evaluation = joins.Evaluation(argument, scope, variables)
    doubts = {alias: doubt for alias in evaluation.dead if (doubt := _brought_by(scope, argument.sources[alias]))}
    variables.update(doubts)
    evaluation.dead = evaluation.dead.difference(doubts)
    return evaluation


def _no_lists(loop: Step) -> dict[str, Any]:
    assert loop.plan.body is not None
    return {field: [] for field in loop.plan.body.collected}
