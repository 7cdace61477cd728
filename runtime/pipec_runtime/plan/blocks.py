"""The parts of a plan.

A *block* is the nodes that share a frame and a lane: a pipeline's own nodes, or a loop's body. Its nodes are numbered
in lane order. An edge from outside into a body is a source of the body's node, and also holds the loop back.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from heapq import heappop, heappush

from msgspec import Struct

from pipec_model.graph import nodes as graph
from pipec_model.graph import stages
from pipec_model.values.cel.evaluate import compile_expression
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.job import Task
from pipec_runtime.jobs.ports import TypedPort

Bind = Callable[[graph.TaskNode], Binding]

# The index of whatever feeds a block from its start: `input`, or the loop's `item`, `start` and `index`.
ENTRY = -1


class Source(Struct, frozen=True):
    """An edge, seen from its target. It is delivered when node `index` has left by `exit`."""

    index: int
    outside: bool
    exit: str
    variable: str | None
    needs_check: bool


class Inlet(Struct):
    port: TypedPort
    sources: list[Source]


class Ordering(Struct):
    source: Source
    groups: list[int]


class Join(Struct):
    """All that enters a node, or a block's end. Orderings that share a group are alternatives."""

    inlets: list[Inlet]
    orderings: list[Ordering]
    sources: list[Source]


class PlanNode:
    def __init__(self, bind: Bind, node: graph.Node, index: int, written: int) -> None:
        self.node = node
        self.id = node.id
        self.index = index
        self.written = written
        self.always = isinstance(node, graph.TaskNode) and node.always
        self.retry = node.retry if isinstance(node, graph.TaskNode) else None
        self.timed = isinstance(node, graph.TaskNode) and node.timeout is not None
        self.slots = node.slots if isinstance(node, graph.StageNode) else 0
        self.has_scopes = isinstance(node, graph.CallNode | graph.LoopNode)
        # Whether a resume takes it up where it was, instead of trying it anew.
        self.resumes = self.has_scopes or isinstance(node, graph.AskNode | graph.WaitNode | graph.SleepNode)
        self.repeatable = not isinstance(node, graph.StageNode) or (
            node.idempotent or node.cache or node.stage in stages.WITHOUT_EFFECTS
        )
        self.task: Task | None = None
        self.join = Join([], [], [])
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

    def with_body(self) -> list["PlanNode"]:
        return [self, *(self.body.nodes if self.body else ())]

    @property
    def binding(self) -> Binding:
        assert isinstance(self.node, graph.TaskNode)
        return self._bind(self.node)

    @cached_property
    def reads(self) -> dict[str, list[str]]:
        """The names that it reads under `state`, `flow` and `vars`; "*" stands for all of them."""
        paths = set(self.binding.reads) if isinstance(self.node, graph.TaskNode) else set()
        for text in _own_expressions(self.node):
            paths |= compile_expression(text).reads
        found: dict[str, list[str]] = {}
        for root, _, name in sorted(path.partition(".") for path in paths):
            if name and root in ("state", "flow", "vars") and root not in self.node.inputs:
                found.setdefault(root, []).append(name)
        return found


class Block:
    def __init__(self, flow: graph.Flow) -> None:
        self.flow = flow
        self.inputs: dict[str, TypedPort] = {}
        # The outputs that have no edge, and are read from the frame.
        self.written_by_name: set[str] = set()
        self.nodes: list[PlanNode] = []
        self.end = Join([], [], [])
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


def _own_expressions(node: graph.Node) -> list[str]:
    if isinstance(node, graph.SwitchNode):
        return [case.when for case in node.cases]
    if isinstance(node, graph.WhileNode):
        return [text for text in (node.condition, node.limit) if text]
    return [node.concurrency] if isinstance(node, graph.ListLoopNode) and node.concurrency else []
