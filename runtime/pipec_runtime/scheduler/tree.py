"""The live part of a run: a tree of scopes and their unsettled steps."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from pipec_model.graph.nodes import OK, TaskNode
from pipec_runtime.jobs.job import Failed, Succeeded
from pipec_runtime.plan import Block, PlanNode
from pipec_runtime.plan.blocks import ALL_OUTPUTS
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import Error, SkipReason
from pipec_runtime.scheduler.messages import StepEvent
from pipec_runtime.scheduler.shares import Demand, Request


class Mark(Struct):
    """How a node settled. Its edges from `exit` are delivered, and the others are dead for `reason`.

    A mark that `blocks` (an unhandled failure, or a stop) skips all that is downstream, optional inputs or not.
    `worked` says that it, or an ordering predecessor of it, really ran and was not reused.
    """

    exit: str | None
    reason: SkipReason
    stamp: int
    blocks: bool = False
    worked: bool = False


class StepState(Enum):
    """Where a step is in its life. `validate_state` spells out what holds in each."""

    READY = auto()  # Its connections have settled. It leaves this state in the same move.
    QUEUED = auto()  # It waits for the lane or for job slots, alone or with its channel group.
    CLAIMING = auto()  # It waits for counts, and gives up its turn if they are not free at once.
    RUNNING = auto()  # A try is under way: a job, or the scopes of a loop or call.
    WAITING = auto()  # It waits for a reply, for a time, or for its channel group's next try.
    BACKING_OFF = auto()  # A try has failed, and the next is not due yet.
    PARKED = auto()  # It needs `temp` files that have to be made again. It keeps its lane, but no slots.
    DRAINING = auto()  # A step inside it has failed, so it opens no more passes.
    FAILING = auto()  # Its work is being killed for its `fault`, such as a timeout. It may be tried again.
    STOPPING = auto()  # It was told to stop. Its work has yet to end, and it is not tried again.
    ENDED = auto()  # Its try is over, but those of the others in its channel group are not.
    SETTLED = auto()  # Its scope has its mark, and no longer has the step.


class ScopeState(Enum):
    OPEN = auto()
    HALTED = auto()  # Only `always` tasks may still start.


class Turn(Enum):
    """A step's standing with `Admission`. A running loop or call has no turn while all inside it only wait."""

    NONE = 0
    QUEUED = 1
    HELD = 2


class Activity:
    """What one kind of node does between its start and its result. Any method may raise `StepError`."""

    def start(self) -> None:
        """Begin a try, or take up the one that the row describes."""

    def interrupt(self, kill: bool) -> None:
        """Start nothing more; with `kill`, also end the work in hand."""

    def wake(self) -> None:
        """The row's deadline has come."""

    def receive(self, event: StepEvent) -> None:
        """Take an event that names this step."""

    def scope_ended(self, scope: "Scope") -> None:
        """All nodes of one of its scopes have settled."""

    def open_pass(self) -> None:
        """There is room for the pass that it asked for."""


class Group(ABC):
    """A `ChannelGroup`, as the engine sees it. It takes over the start and the end of each member's try."""

    key = 0
    members: list["Step"]

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def succeeded(self, step: "Step", outcome: Succeeded) -> None: ...

    @abstractmethod
    def failed(self, step: "Step", failure: Failed, inner: Error | None) -> None: ...

    @abstractmethod
    def cancelled(self, step: "Step") -> None: ...

    @abstractmethod
    def stalled(self, step: "Step", message: str) -> None: ...


class Claim:
    """A step's hold on counts, or its wish for them. They come out of its `cover`'s, or else out of the store's."""

    def __init__(self, step: "Step", number: int, counts: dict[str, int], cover: "Claim | None", is_held: bool) -> None:
        self.step = step
        self.number = number
        self.counts = counts
        self.cover = cover
        self.is_held = is_held
        # What the steps inside it share, the part of that which none of them holds, and those that wait for some.
        self.for_inside = Counter(step.request.for_inside) & Counter(counts)
        self.free = self.for_inside.copy()
        self.waiting: dict[Claim, None] = {}


class Step:
    # Only a run whose demands vary sets these, so that the steps of other runs need not.
    demand = Demand()
    request = Request()
    gpus: tuple[str, ...] = ()
    claim: Claim | None = None

    def __init__(self, scope: "Scope", plan: PlanNode, row: Row, first_inside: int = 0) -> None:
        self.scope = scope
        self.plan = plan
        self.row = row
        self.state = StepState.READY
        # What it fails with once its work has been killed.
        self.fault: Failed | None = None
        # The rows that this attempt records inside it have this position or a later one.
        self.first_inside = first_inside
        # The latest stamp of all that it depends on.
        self.floor = scope.floor
        self.blocked_by: SkipReason | None = None
        self.inputs: dict[str, Any] = {}
        self.follows_work = scope.follows_work
        self.worked = False
        self.activity: Activity | None = None
        self.scopes: dict[Scope, None] = {}
        self.group: Group | None = None
        self.parallel = plan.node.parallel
        self.slots = plan.slots
        # The placement whose `max_jobs` its slot counts against, if it is a batch job.
        self.pool: str | None = None
        self.turn = Turn.NONE
        self.slots_held = 0
        self.turns_inside = 0

    def drain(self) -> None:
        if self.state is StepState.RUNNING:
            self.state = StepState.DRAINING

    def abort(self, fault: Failed) -> None:
        """The caller kills its work."""
        self.fault = fault
        if self.state is not StepState.STOPPING:
            self.state = StepState.FAILING

    def may_catch(self) -> bool:
        retry = self.plan.retry
        return bool(self.plan.handlers or self.plan.error_leaves or (retry and self.row.retries_used < retry.times))

    def pass_on(self, fields: dict[str, Any]) -> None:
        """Give its scope the fields of its result."""
        node, scope = self.plan.node, self.scope
        for field, variable in self.plan.variables.items():
            if field in fields:
                scope.frame[variable] = fields[field]
            elif field == ALL_OUTPUTS:
                ports = self.plan.binding.result_types if isinstance(node, TaskNode) else {}
                scope.frame[variable] = {port: fields.get(port) for port in ports}
        for variable, second_name in node.expose.items():
            if variable in (visible := scope.variables()):
                scope.frame[second_name] = visible[variable]
        if self.worked and scope.owner is not None:
            scope.owner.worked = True

    def ancestors(self) -> Iterator["Step"]:
        owner = self.scope.owner
        while owner is not None:
            yield owner
            owner = owner.scope.owner


class ScopeEntry(Struct):
    """What it takes to replay a scope: its frame when it opened, and a position that none of its rows is before."""

    frame: dict[str, Any]
    position: int


class Scope:
    """The run itself, a call or a pass: one frame, one lane, and one settling of each node of a block.

    A pass has a `number`, and is named by its `key` if it has one. Rows that began by the stamp `floor` are outdated.
    """

    # Only in a run with `temp` steps.
    entry: ScopeEntry | None = None

    def __init__(
        self,
        block: Block,
        frame: dict[str, Any],
        owner: Step | None,
        number: int | None,
        floor: int,
        key: str | None = None,
    ) -> None:
        self.block = block
        self.frame = frame
        self.owner = owner
        self.number = number
        self.key = key
        self.floor = floor
        self.latest = floor
        self.unsettled_sources = block.sources_to_settle.copy()
        self.unsettled_nodes = len(block.nodes)
        self.readers = block.readers.copy()
        # The last mark is the entry's, where `ENTRY` finds it.
        self.marks: list[Any] = [None] * len(block.nodes) + [Mark(OK, "branch_not_taken", floor)]
        self.steps: dict[int, Step] = {}
        self.state = ScopeState.OPEN
        self.unhandled: list[Step] = []
        # How many of its steps a stop has kept from finishing. With any, the scope has no result until a resume.
        self.stopped = 0
        # Failed steps whose `error` was delivered, with the handlers that have yet to settle the matter.
        self.undecided: dict[int, tuple[Step, set[int]]] = {}
        self.wrote_state = False
        self.lane_holder: Step | None = None
        self.lane_queue: list[int] = []
        self.parallel_queue: list[Step] = []
        self.prefix = ""
        self.priority: tuple[int, ...] = ()
        self.catchable = self.follows_work = self.timed = self.forced = False
        # A failure that nothing can catch halts this far out: the run, or the enclosing `always` call.
        self.halts: Scope | None = None
        if owner is not None:
            outer = owner.scope
            self.prefix = f"{owner.row.id}/" if number is None else f"{owner.row.id}[{number if key is None else key}]/"
            self.priority = (*outer.priority, owner.plan.index, number or 0)
            self.catchable = outer.catchable or owner.may_catch()
            self.timed = outer.timed or owner.plan.timed
            self.forced = outer.forced or owner.row.forced
            self.follows_work = owner.follows_work
            self.halts = None if owner.plan.always else outer.halts or outer

    def up(self, passes: int) -> "Scope":
        """The scope that is so many passes further out."""
        scope = self
        for _ in range(passes):
            assert scope.owner is not None
            scope = scope.owner.scope
        return scope

    def variables(self) -> dict[str, Any]:
        """The frame; a pass also sees those of the loops around it."""
        return self.frame if self.number is None else self.up(1).variables() | self.frame
