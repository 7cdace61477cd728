"""The parts of a plan.

A *block* is the nodes that share a frame and a lane: a pipeline's own nodes, or a loop's body. Its nodes are numbered
in lane order. An edge from outside into a body is a source of the body's node, and also holds the loop back. For an
edge out of a body, the loop collects a list, and is the source in its node's place.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from heapq import heappop, heappush
from typing import Any

from msgspec import Struct

from pipec_model.graph import nodes as graph
from pipec_model.graph import stages
from pipec_model.values.cel.evaluate import compile_expression
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.job import Task
from pipec_runtime.jobs.ports import TypedPort
from pipec_runtime.plan.expressions import WiredExpression

Bind = Callable[[graph.TaskNode], Binding]

# The index of whatever feeds a block from its start: `input`, or the loop's `item`, `start` and `index`.
ENTRY = -1
# How the variable of an edge begins, if the graph names none for it. `vars` does not show these.
HIDDEN = "/"
# Stands for a field of a result that holds a record of all the others.
ALL_OUTPUTS = "*"


class Source(Struct, frozen=True):
    """An edge, seen from its target. It is delivered when node `index`, so many passes `up`, has left by `exit`.

    `origin` is the id of the node that gives its value, or for a list the elements.
    """

    index: int
    up: int
    exit: str
    variable: str | None
    origin: str
    needs_check: bool = False


class Argument(Struct):
    """An expression, with its sources by alias and the constants that it reads. Messages call it `label`."""

    expression: WiredExpression
    sources: dict[str, Source]
    constants: dict[str, Any]
    label: str


class Inlet(Struct):
    """An `optional` one gets null in place of a dead value."""

    port: TypedPort
    sources: list[Source]
    optional: bool
    argument: Argument | None = None
    # Its last list or map, and what checking made of that: a value that all passes share is checked and stored once.
    checked: tuple[Any, Any] = (None, None)


class Ordering(Struct):
    source: Source
    groups: list[int]


class Join(Struct):
    """All that enters a node, or a block's end. Orderings that share a group are alternatives.

    `deferred` holds what the node evaluates for itself: a switch's conditions by case, or the key of a `for`.
    """

    inlets: list[Inlet]
    orderings: list[Ordering]
    sources: list[Source]
    deferred: dict[str, Argument] = {}


class PlanNode:
    def __init__(self, bind: Bind, node: graph.Node, index: int, written: int, constants: dict[str, Any]) -> None:
        self.node = node
        self.id = node.id
        self.index = index
        self.written = written
        self.always = isinstance(node, graph.TaskNode) and node.always
        self.retry = node.retry if isinstance(node, graph.TaskNode) else None
        self.timed = isinstance(node, graph.TaskNode) and node.has_timeout
        self.slots = node.slots if isinstance(node, graph.StageNode) else 0
        self.has_scopes = isinstance(node, graph.CallNode | graph.LoopNode)
        # Whether a resume takes it up where it was, instead of trying it anew.
        self.resumes = self.has_scopes or isinstance(node, graph.AskNode | graph.WaitNode | graph.SleepNode)
        self.repeatable = not isinstance(node, graph.StageNode) or (
            node.idempotent or node.cache or node.temp or node.stage in stages.WITHOUT_EFFECTS
        )
        self.task: Task | None = None
        self.join = Join([], [], [])
        self.computed = [name for name, port in node.inputs.items() if port.expression is not None]
        # The case of the `if` whose branch it is in.
        self.guard: Source | None = None
        # The frame's variable for each port or field.
        self.variables = {field: graph.variable_written(field, name) for field, name in node.outputs.items()}
        # The members of its channel group, if it is the first of them: that one waits for the sources of all.
        self.group: list[PlanNode] = []
        self.first_of_group: PlanNode | None = None
        self.successors: list[int] = []
        self.releases: list[str] = []
        self.body: Block | None = None
        # For a loop: the edges into its body from outside, and those of them that it cannot do without.
        self.body_sources: list[Source] = []
        self.body_needs: list[Join] = []
        # The nodes that may handle its failure, and whether the block's end does.
        self.handlers: set[int] = set()
        self.error_leaves = False
        self._bind = bind
        self._module_constants = constants

    def variable_for(self, field: str) -> str:
        return self.variables.setdefault(field, f"{HIDDEN}{self.id}/{field}")

    @property
    def all_sources(self) -> list[Source]:
        return self.join.sources + self.body_sources if self.body_sources else self.join.sources

    def with_body(self) -> list["PlanNode"]:
        """Itself, and the nodes inside it at any depth."""
        found = [self]
        for planned in found:
            found += planned.body.nodes if planned.body else ()
        return found

    @property
    def binding(self) -> Binding:
        assert isinstance(self.node, graph.TaskNode)
        return self._bind(self.node)

    @cached_property
    def reads(self) -> dict[str, list[str]]:
        """The names that it reads under `state`, `flow` and `vars`; "*" stands for all of them."""
        return {root: names for root, names in by_root(self._names).items() if root not in self.node.inputs}

    @cached_property
    def constants(self) -> dict[str, Any]:
        """Those that its own expressions and templates read."""
        return constants_read(self.node, self._names, self._module_constants)

    @property
    def _names(self) -> frozenset[str]:
        if isinstance(self.node, graph.TaskNode):
            return self.binding.names | self.binding.reads
        return frozenset().union(*(compile_expression(text).reads for text in _own_expressions(self.node)))


class Block:
    def __init__(self, flow: graph.Flow) -> None:
        self.flow = flow
        self.inputs: dict[str, TypedPort] = {}
        # The outputs that have no edge, and are read from the frame.
        self.written_by_name: set[str] = set()
        self.nodes: list[PlanNode] = []
        self.end = Join([], [], [])
        # What is read outside the loop, by the field of the loop's result that lists it.
        self.collected: dict[str, Source] = {}
        self.sources_to_settle: list[int] = []
        self.first: list[int] = []
        # How many nodes must settle before each consumed variable is dropped.
        self.readers: dict[str, int] = {}

    def in_running_order(self) -> Iterator[PlanNode]:
        """Each node after all that it waits for, and a group's members together."""
        ready, unsettled = sorted(self.first), self.sources_to_settle.copy()
        while ready:
            first = self.nodes[heappop(ready)]
            for planned in first.group or [first]:
                yield planned
                for index in planned.successors:
                    unsettled[index] -= 1
                    if not unsettled[index]:
                        heappush(ready, index)


def by_root(reads: Iterable[str]) -> dict[str, list[str]]:
    """{"state": ["n"]} for "state.n"."""
    found: dict[str, list[str]] = {}
    for root, _, name in sorted(path.partition(".") for path in reads):
        if name:
            found.setdefault(root, []).append(name)
    return found


def constants_read(node: graph.BaseNode, names: Iterable[str], constants: dict[str, Any]) -> dict[str, Any]:
    """An input hides a constant of its name."""
    return {name: constants[name] for name in sorted(names) if name in constants and name not in node.inputs}


def _own_expressions(node: graph.Node) -> list[str]:
    if isinstance(node, graph.SwitchNode):
        return [case.when for case in node.cases]
    if isinstance(node, graph.WhileNode):
        return [text for text in (node.condition, node.limit) if text]
    return [node.concurrency] if isinstance(node, graph.ListLoopNode) and node.concurrency else []
