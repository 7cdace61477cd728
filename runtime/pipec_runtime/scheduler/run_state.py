"""What a run knows beyond its frames: who it is, its state variables, and the rows of its earlier attempts."""

from collections import defaultdict
from collections.abc import Container
from posixpath import dirname, join, lexists, normpath
from typing import Any

from msgspec import UNSET, Struct

from pipec_model.graph.nodes import INPUT, WhileNode, loop_of, state_key
from pipec_model.values.conform import paths_in
from pipec_model.values.types import FLOW
from pipec_runtime.jobs.job import FatalStepError, Place, Reads
from pipec_runtime.plan import Argument, Block, Join, Plan, PlanNode, Source
from pipec_runtime.plan.blocks import HIDDEN, by_root
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import owner_of
from pipec_runtime.scheduler.messages import Forget, Instruction, Persist
from pipec_runtime.scheduler.shared_state import SharedState
from pipec_runtime.scheduler.tree import Mark, Scope, Step

# By node and step, the port that the step left by in another run, if any, and its result there.
Borrowed = dict[str, dict[str, tuple[str | None, dict[str, Any]]]]


class RunStart(Struct, kw_only=True):
    """What stays the same over all attempts of a run. `state` is every variable's value at the start.

    A partial run has only the `selected` nodes, with `given` values for the inputs that this cuts off. Where those
    differ by pass, or an expression reads them, the results of the nodes that give them are `borrowed` instead.
    """

    run_id: str
    started_at: str
    place: Place
    inputs: dict[str, Any]
    state: dict[str, Any]
    selected: set[str] | None = None
    given: dict[str, dict[str, Any]] = {}
    borrowed: Borrowed = {}


def latest_stamp(past: dict[str, Row]) -> int:
    """A row that was made again has older stamps than its last try's number, and a reopened one may get them back."""
    stamps = (
        max(row.began, row.ended, row.last_try.number if row.last_try else 0, row.remake.ended if row.remake else 0)
        for row in past.values()
    )
    return max(stamps, default=0)


def flow_facts(
    name: str, run_id: str, started_at: str, folder: str, step: str = "", module: str = ""
) -> dict[str, Any]:
    return {
        "name": name,
        "run_id": run_id,
        "step": step,
        "dir": normpath(join(folder, dirname(module))),
        "started_at": started_at,
    }


class FileGone(FatalStepError):
    """A fault of the store, not of the pipeline."""


class RunState:
    def __init__(self, plan: Plan, start: RunStart, past: dict[str, Row]) -> None:
        self._plan = plan
        self._start = start
        self._past: dict[str, Row] = {}
        self._past_scopes: set[str] = set()
        # The id and position of each such row, by the loop or call that it is directly in.
        self._past_inside: dict[str, list[tuple[str, int]]] = defaultdict(list)
        # The loops and calls in which an earlier attempt left work under way.
        self.interrupted: set[str] = set()
        self.recall(past)
        self._stamp = latest_stamp(past)
        self._rows = max((row.position + 1 for row in past.values()), default=0)
        self._makers = {str(row.folder_number): name for name, row in past.items() if row.last_try}
        self.state = dict(start.state)
        self.shared = SharedState(plan.graph, start.state)
        # By `while` loop, the shared state that its condition last read.
        self._conditions: dict[str, dict[str, Any] | None] = {}
        # The steps that have been admitted and have not settled.
        self.live: dict[str, Step] = {}
        self._selected = None if start.selected is None else _with_whole_loops(plan, start.selected)

    def recall(self, past: dict[str, Row]) -> None:
        """Take these rows as an earlier attempt's."""
        self._past |= past
        for name, row in past.items():
            self._past_scopes.add(name[: name.rfind("/") + 1])
            self._past_inside[owner_of(name)].append((name, row.position))
            if row.status in ("running", "waiting"):
                self.interrupted.add(owner_of(name))

    def stamp(self) -> int:
        self._stamp += 1
        return self._stamp

    def step(self, scope: Scope, plan: PlanNode) -> Step:
        row = self.row(scope.prefix + plan.id, plan.id)
        if scope.key is not None:
            row.item = scope.number
        if self._conditions and scope.owner is not None and plan.index in scope.block.first:
            row.condition_read = self._conditions.get(scope.owner.row.id)
        return Step(scope, plan, row, self._rows)

    def row(self, step: str, node: str) -> Row:
        """The step's row from an earlier attempt, or a new one."""
        row = self._past.pop(step, None)
        if row is None:
            row = Row(step, node, self._rows, "pending")
            self._rows += 1
        return row

    def has_past(self, prefix: str) -> bool:
        return prefix in self._past_scopes

    def first_position_in(self, scope: Scope) -> int:
        """Of a scope that is being opened. Only its first nodes can have no row before them."""
        earlier = (self._past.get(scope.prefix + scope.block.nodes[index].id) for index in scope.block.first)
        return min((row.position for row in earlier if row), default=self._rows)

    def forget_inside(self, step: Step) -> Forget:
        inside = self._past_inside.pop(step.row.id, [])
        for name, _ in inside:
            self._past.pop(name, None)
            self._past_scopes.discard(name[: name.rfind("/") + 1])
            inside += self._past_inside.pop(name, ())
        return Forget(step.row.id, [position for _, position in inside], range(step.first_inside, self._rows))

    def require_files(self, join: Join, values: dict[str, Any], absent: Container[int] = ()) -> None:
        """The files that steps of earlier attempts made may have been deleted since. Those `absent` can be remade."""
        files = f"{self._start.place.files}/"
        for inlet in join.inlets if self._makers else ():
            for path in paths_in(values.get(inlet.port.name), inlet.port.type):
                maker = self._makers.get(folder := path.removeprefix(files).partition("/")[0])
                if maker is not None and int(folder) not in absent and not lexists(path):
                    again = f"pipec retry {self._start.run_id} --from '{maker}'"
                    raise FileGone("output_missing", f"{path}, which `{maker}` made, is gone. Make it again: `{again}`")

    def flow(self, block: Block, step: str) -> dict[str, Any]:
        run = self._start
        module = block.flow.module
        return flow_facts(self._plan.graph.name, run.run_id, run.started_at, run.place.folder, step, module)

    def selects(self, block: Block, node: str) -> bool:
        return self._selected is None or block.flow is not self._plan.graph or node in self._selected

    def leaves_out(self, step: Step) -> bool:
        return self._selected is not None and not self.selects(step.scope.block, step.plan.id)

    def cuts_short(self, loop: Step) -> bool:
        """Whether a partial run leaves out so much of a list loop that it has no `done`."""
        if self._selected is None or isinstance(loop.plan.node, WhileNode):
            return False
        return not all(self.selects(loop.scope.block, member.id) for member in loop.plan.with_body())

    def is_made_here(self, source: Source, scope: Scope) -> bool:
        """Whether a partial run has its own value for this edge to `output`."""
        return source.variable in scope.frame and (source.origin == INPUT or source.origin in (self._selected or ()))

    def stand_in(self, step: Step) -> Mark | None:
        """For a step that is left out and borrowed: pass its result on, and give the mark to settle with."""
        results = self._start.borrowed.get(step.plan.id)
        if results is None or not self.leaves_out(step):
            return None
        if step.blocked_by == "not_selected":
            step.blocked_by = None
        if step.row.id not in results:
            return Mark(None, "not_selected", step.floor, blocks=True)
        exit, fields = results[step.row.id]
        step.pass_on(fields)
        return Mark(exit, "branch_not_taken", step.floor)

    def given(self, step: Step) -> dict[str, Any]:
        """The values for the step's connections that a partial run cuts off."""
        return self._start.given.get(step.plan.id, {}) if step.scope.block.flow is self._plan.graph else {}

    def reads(self, step: Step) -> Reads:
        plan = step.plan
        reads = Reads(step.inputs, {}, {}, {}, plan.constants, self.shared.is_set_by(plan.node))
        if plan.reads:
            self._fill(reads, plan.reads, step.scope, step.row.id, plan.node.module)
        return reads

    def variables(self, argument: Argument, scope: Scope, step: str) -> dict[str, Any]:
        """What an argument reads besides its connections."""
        if not argument.expression.reads:
            return {}
        reads = Reads({}, {}, {}, {}, argument.constants)
        self._fill(reads, by_root(argument.expression.reads), scope, step, scope.block.flow.module)
        return reads.variables()

    def _fill(self, reads: Reads, wanted: dict[str, list[str]], scope: Scope, step: str, module: str) -> None:
        for root, names in wanted.items():
            whole = "*" in names
            if root == "state":
                names = list(self._plan.state_types(module)) if whole else names
                reads.state = {name: self._value(state_key(module, name), step) for name in names}
            elif root == "flow":
                facts = self.flow(scope.block, step)
                reads.flow = {name: facts[name] for name in (FLOW.fields if whole else names)}
            else:
                frame = scope.variables()
                names = [name for name in frame if not name.startswith(HIDDEN)] if whole else names
                reads.vars = {name: frame[name] for name in names if name in frame}

    def _value(self, key: str, step: str) -> Any:
        if key not in self.shared.stored:
            return self.state[key]
        return self.shared.read(key, live.row if (live := self.live.get(step)) else None)

    def reads_for_result(self, step: Step) -> Reads:
        """What the `set` and `return` of a step see when they are stored: shared state is read afresh for them."""
        module, earlier = step.plan.node.module, step.plan.binding.names_before_result
        kept = {state_key(module, name) for name in by_root(earlier).get("state", ())}
        step.row.shared_read = {key: value for key, value in (step.row.shared_read or {}).items() if key in kept}
        return self.reads(step)

    def reads_for_condition(self, loop: Step, number: int) -> Reads:
        """What a `while` sees before that pass. The pass's first steps record the shared state, for a resume."""
        if not self.shared.stored:
            return self.reads(loop)
        row, body = loop.row, loop.plan.body
        assert body is not None
        first = (self._past.get(f"{row.id}[{number}]/{body.nodes[index].id}") for index in body.first)
        own, row.shared_read = row.shared_read, next((r.condition_read for r in first if r and r.condition_read), None)
        reads = self.reads(loop)
        self._conditions[row.id], row.shared_read = row.shared_read, own
        return reads

    def write(self, step: Step, sets: dict[str, Any]) -> None:
        """Apply state writes, and note them on each enclosing loop and call, which a resume then replays whole."""
        self.state.update(sets)
        step.scope.wrote_state = True
        for owner in step.ancestors():
            owner.row.sets = (owner.row.sets or {}) | sets
            owner.scope.wrote_state = True

    def store(self, step: Step, sets: dict[str, Any]) -> list[Instruction]:
        """Apply the writes of a step that has just succeeded, and give what persists of them."""
        changes: list[Instruction] = [
            Persist(key, value, step.row, UNSET if key in self.shared.stored else self.state[key])
            for key, value in sets.items()
            if self._plan.graph.state[key].persistent
        ]
        self.shared.write(sets)
        self.write(step, sets)
        return changes


def _with_whole_loops(plan: Plan, selected: set[str]) -> set[str]:
    """Release 0.1.0 recorded no node inside a loop as selected, and ran the loop whole."""
    entered = {loop for member, loop in loop_of(plan.graph).items() if member in selected}
    whole = (top for top in plan.block().nodes if top.id in selected and top.id not in entered)
    return selected | {member.id for loop in whole for member in loop.with_body()}
