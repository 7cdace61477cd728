"""What the scheduler is told, and what it asks the driver to do."""

from typing import Any, Literal

from msgspec import Struct

from pipec_runtime.jobs.job import Failed, Job, Outcome, Submission
from pipec_runtime.jobs.needs import Usage
from pipec_runtime.records.row import Row, Try
from pipec_runtime.records.run import Error


class JobEnded(Struct):
    """`digests` becomes the step's `Row.digests`, and `warning` its note.

    A reused `temp` step may stand in though it `lacks_files`. A job that has to run, but reads such files, is
    cancelled because it `needs_files`. `refers` has those of `Job.temp_inputs` that the job's own files lead to.
    """

    step: str
    outcome: Outcome
    reused: bool = False
    digests: dict[str, Any] | None = None
    warning: str | None = None
    lacks_files: bool = False
    needs_files: bool = False
    refers: list[int] = []
    usage: Usage | None = None


class JobUpdated(Struct):
    """How the batch job of the try with this `number` stands now."""

    step: str
    number: int
    job: Submission


class Replied(Struct):
    """An answer to a question, or the data of a signal."""

    step: str
    began: int
    value: Any
    declined: bool
    by: str


class SignalSent(Struct):
    step: str
    woke: bool


class Pulled(Struct):
    """What a `Pull` brought: an item, or the channel's end."""

    step: str
    group: int
    item: Any = None
    closed: bool = False


class Stalled(Struct):
    """Every member of the step's group that has not ended is blocked on a channel."""

    step: str
    group: int
    message: str


class Stop(Struct):
    """Stop one step, loop or call, or else the run. Stopping the run a second time also ends its `always` tasks."""

    by: str
    step: str | None = None


class CountsDecided(Struct):
    """The answer to the `TakeCounts` of that `number`: granted, or else what the step `waits_for`, in words."""

    number: int
    waits_for: str | None = None


class Tick(Struct):
    """A deadline has come."""


StepEvent = JobEnded | JobUpdated | Replied | SignalSent | Pulled
Event = StepEvent | Stalled | CountsDecided | Stop | Tick


class Record(Struct):
    row: Row


class Report(Struct):
    """Progress that is worth showing but not storing."""

    row: Row


class Forget(Struct):
    """Drop the rows inside a loop or call, which belong to an outdated try.

    Those of earlier attempts are at `positions`. Those of this attempt lie `among` the rows of other steps.
    """

    step: str
    positions: list[int]
    among: range


class KeepTry(Struct):
    """Store a try of the step at `position`, whose row is about to hold the next one."""

    position: int
    earlier: Try


class Persist(Struct):
    """The step of `row` has set a variable. `replaces` is the value that the run had for it, unless it is shared."""

    key: str
    value: Any
    row: Row
    replaces: Any


class Start(Struct):
    """`follows_work` is true when an ordering predecessor really ran, which bars `--reuse`.

    A step is `forced` when `retry --from` names it, or a loop or call around it. That bars the cache too. If it
    `lacks_files`, some `temp` files that it reads are deleted, so it can be reused but cannot run. So can one
    with a `fault`.
    """

    job: Job
    follows_work: bool
    forced: bool = False
    group: int | None = None
    lacks_files: bool = False
    fault: Failed | None = None
    # Whether its own result may stand in without its `temp` files.
    may_lack_files: bool = False


class KeepTemp(Struct):
    """These folders of `temp` steps must never be deleted. That is done before the commit."""

    folders: list[int]


class DeleteTemp(Struct):
    """That is done after the commit."""

    folders: list[int]


class TakeCounts(Struct):
    """Claim counts from the store. `CountsDecided` answers until it is granted, unless they are in use already."""

    step: str
    number: int
    counts: dict[str, int]
    is_call: bool = False
    is_in_use: bool = False


class ReturnCounts(Struct):
    """Drop the step's claim, whether or not it was granted. That is done after the commit."""

    step: str


class Cancel(Struct):
    job: Job


class OpenWait(Struct, kw_only=True):
    """A question or a wait for a signal. Opening it again after a resume keeps its place in line and any reply."""

    step: str
    began: int
    kind: Literal["ask", "signal"]
    text: str
    key: str | None = None
    choices: list[Any] | None = None
    deadline: float | None


class CloseWait(Struct):
    """With `keep_reply`, a reply that came too late for this attempt stays for the next."""

    step: str
    keep_reply: bool


class SendSignal(Struct):
    step: str
    name: str
    key: str | None
    data: Any


class Link(Struct):
    """One channel connection."""

    sender: str
    reader: str
    input: str
    kind: str


class OpenChannels(Struct):
    """Make the channels of one try of a group. It comes before its members' starts, whose `group` is this key."""

    group: int
    members: list[str]
    links: list[Link]


class Leave(Struct):
    """A member has succeeded: only now do its channel's readers see the end, and it is detached from those it read."""

    group: int
    step: str


class Pull(Struct):
    """A loop wants its item of that `number`; asking again is harmless. An `idle` loop is blocked meanwhile."""

    group: int
    step: str
    number: int
    idle: bool


class CloseChannels(Struct):
    """Drop the channels, so that a member which still uses one gets an error, never an end. May come twice."""

    group: int


ChannelOrder = OpenChannels | Leave | Pull | CloseChannels
Change = KeepTry | Persist | OpenWait | CloseWait
TempOrder = KeepTemp | DeleteTemp
CountOrder = TakeCounts | ReturnCounts
Instruction = Record | Report | Forget | Change | Start | Cancel | SendSignal | ChannelOrder | TempOrder | CountOrder


class Ending(Struct):
    status: Literal["completed", "failed", "cancelled", "waiting"]
    outputs: dict[str, Any] | None = None
    error: Error | None = None
