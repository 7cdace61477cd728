"""One try of one step, and how it ended. Both can be pickled, so that any backend can take them."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from msgspec import Struct

from pipec_model.errors import StepErrorCode
from pipec_model.graph.nodes import StageNode, TypeDefinition
from pipec_runtime.jobs.needs import ONE_CPU, Needs, Usage


class Reads(Struct):
    """All that a step may read: its inputs, and the frame, `state`, `flow` and constants that it names.

    A step that `sets_shared_state` leaves its `set` and `return` to the scheduler, which has the current values.
    """

    inputs: dict[str, Any]
    vars: dict[str, Any]
    state: dict[str, Any]
    flow: dict[str, Any]
    constants: dict[str, Any] = {}
    sets_shared_state: bool = False

    def variables(self) -> dict[str, Any]:
        """What the node's expressions see. An input may be called `vars`, and then hides the frame."""
        return {**self.constants, "state": self.state, "flow": self.flow, "vars": self.vars, **self.inputs}

    def values(self) -> list[Any]:
        return [*self.inputs.values(), *self.vars.values(), *self.state.values()]

    def shared(self) -> dict[str, Any]:
        """All but the inputs and constants, by names such as `state.count`."""
        roots = {"vars": self.vars, "state": self.state, "flow": self.flow}
        return {f"{root}.{name}": value for root, values in roots.items() for name, value in values.items()}


class Place(Struct, frozen=True):
    """Where a run works, as absolute paths: the graph's `folder`, where steps run, and where they keep files.

    `home` is the store's folder. If a server's client gave the run its inputs, `within` holds the served folders.
    """

    folder: str
    cwd: str
    files: str
    home: str = ""
    within: tuple[str, ...] = ()


class Task(Struct, frozen=True, eq=False):
    """A stage node with what is needed to compile it. `key` is unique to it, so a process compiles it only once.

    `secrets` names the secret variables of the whole graph, since every step inherits them. `prefix` wraps its script.
    """

    key: str
    node: StageNode
    types: dict[str, TypeDefinition]
    state_types: dict[str, str]
    place: Place
    secrets: tuple[str, ...] = ()
    prefix: tuple[str, ...] = ()


class ChannelDropped(BaseException):
    """The unit's try is over. It is no `Exception`, so a step's own `except` cannot take it for an end."""


class Ends(Protocol):
    """A member's ends of its unit's channels. Any call may block, and may raise `ChannelDropped`.

    `surely` says that the member does nothing else meanwhile, which lets a stall be reported at once.
    """

    def put(self, items: list[Any], surely: bool) -> None:
        """Send checked items, which the caller no longer changes."""

    def take(self, input: str, most: int, surely: bool) -> list[Any]:
        """From one to `most` items, which other readers share; none once every sender has succeeded."""

    def borrow(self, input: str) -> list[Any]:
        """One item, as from `take`. Until it is settled, the other readers do not see the channel's end."""

    def is_wanted(self) -> bool:
        """Whether nothing but borrowed items is left, and another reader waits."""

    def settle(self, is_read: bool) -> None:
        """Keep the borrowed item, or give it back."""

    def is_shared(self, input: str) -> bool:
        """Whether other readers compete for this input's items."""

    def detach(self, input: str) -> None:
        """Read no more of this input."""


class Software(Struct, frozen=True):
    """A built environment. `kind` is `pip`, `conda` or a container engine, and `path` is its folder or image.

    `modules` are the files of Python code that a container must show.
    """

    kind: str
    path: str
    modules: tuple[str, ...] = ()

    @property
    def is_container(self) -> bool:
        return self.kind not in ("pip", "conda")


class Submission(Struct, frozen=True):
    """A try that a batch system runs, and that outlives the run's process. `reason` is why it is still queued."""

    backend: str
    id: str | None = None
    state: Literal["queued", "running"] = "queued"
    reason: str | None = None


class Job(Struct):
    """`number` is unique to this try within its run. It names the step's folder and log, made only when needed.

    `timed` is true inside a call that has a timeout, where the work must be of a kind that can be killed. Whoever
    runs the job fills in `usage`, if it can be measured.

    `batch` names the batch system that runs it, which tells `report` how its job stands. `submitted` is what an earlier
    process recorded of this same try, to which the backend then attaches.
    """

    step: str
    number: int
    attempt: int
    task: Task
    reads: Reads
    timed: bool = False
    ends: Ends | None = None
    needs: Needs = ONE_CPU
    # The GPUs of this machine that it may use, if its task asks for any.
    gpus: tuple[str, ...] | None = None
    usage: Usage | None = None
    software: Software | None = None
    batch: str | None = None
    report: Callable[[Submission], None] | None = None
    submitted: Submission | None = None
    # A step that makes its `temp` files again does so in the folder of this earlier job.
    folder_number: int | None = None
    # The numbers of the folders with `temp` files that it reads.
    temp_inputs: tuple[int, ...] = ()
    computed_timeout: float | None = None

    @property
    def timeout(self) -> float | None:
        return self.computed_timeout or self.task.node.timeout

    @property
    def folder(self) -> str:
        return step_folder(self.task.place.files, self.folder_number or self.number)

    @property
    def cwd(self) -> str:
        return self.folder if self.task.node.isolated else self.task.place.cwd

    @property
    def backend_folder(self) -> str:
        """For the scripts that run the step, which must stay out of its own folder."""
        return f"{self.task.place.files}/{self.number}.job"

    @property
    def batch_script(self) -> str:
        """Until this file exists, no batch job can have been submitted for the try."""
        return f"{self.backend_folder}/batch.sh"

    @property
    def log(self) -> str:
        return step_log(self.task.place.files, self.number)


def step_folder(files: str, number: int) -> str:
    return f"{files}/{number}"


def step_log(files: str, number: int) -> str:
    return f"{files}/{number}.log"


class Succeeded(Struct):
    """The result's checked fields, and the state variables to set. A computed `outputs` entry is a field too.

    While `set` and `return` are still to be worked out, `output` is what they read of the action's result.
    """

    fields: dict[str, Any]
    sets: dict[str, Any] = {}
    warning: str | None = None
    output: Any = None


class Failed(Struct):
    """`causes` is what `retry … on` may match besides the code: the exception's classes, or the exit code.

    A `fatal` failure is no fault of the pipeline. It ends the run, and no `error` route or `retry` may catch it.
    `retry_after` is how many seconds an exception asks to wait before the next try.
    """

    code: str
    message: str
    causes: list[str | int] = []
    traceback: str = ""
    fatal: bool = False
    retry_after: float | None = None

    @classmethod
    def by_timeout(cls, seconds: float) -> "Failed":
        return cls("step_timeout", f"it did not finish within its timeout of {seconds:g}s")


class Cancelled(Struct):
    """`may_have_acted` is false if the work is sure never to have begun."""

    may_have_acted: bool = True


Outcome = Succeeded | Failed | Cancelled
Done = Callable[[Job, Outcome], None]


class StepError(Exception):
    """Fails a step with one of the documented codes."""

    def __init__(self, code: StepErrorCode, message: str, *causes: str | int) -> None:
        super().__init__(message)
        self.failure = Failed(code, message, list(causes))

    @staticmethod
    def of(failure: Failed) -> "StepError":
        error = StepError("step_failed", failure.message)
        error.failure = failure
        return error


class FatalStepError(StepError):
    """Its code is one of `pipec test`'s own."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__("step_failed", message)
        self.failure = Failed(code, message, fatal=True)


class Backend(Protocol):
    """Where jobs run. The scheduler has already admitted each one."""

    @property
    def capacity(self) -> int:
        """How many jobs it can keep busy."""

    def submit(self, job: Job, done: Done) -> None:
        """Call `done` exactly once, from any thread, when the work has ended."""

    def cancel(self, job: Job) -> None:
        """End the job's work without blocking. `done` then gets `Cancelled`, unless the job had just finished."""

    def close(self) -> None:
        """End all work and release every process."""
