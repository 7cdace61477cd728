"""A member's items on their way out and in. Both ways they are checked, which also copies them."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import count, islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pipec_model.values.conform import Mismatch, has_python_form, to_python
from pipec_model.values.types import Type
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.jobs.job import Ends, Job, StepError
from pipec_runtime.jobs.results import Gathered
from pipec_runtime.jobs.secrets import Secrets

if TYPE_CHECKING:
    from concurrent.futures import Future

# Enough to spread the cost of a hand-over, and well below what a channel holds.
BATCH = 250

_T = TypeVar("_T")


class SoleUse:
    """Whether a member that waits on a channel surely does nothing else: only while one thread uses its ends."""

    def __init__(self) -> None:
        self._thread: int | None = threading.get_ident()

    def is_undivided(self) -> bool:
        if self._thread != threading.get_ident():
            self._thread = None
        return self._thread is not None


class Sender:
    """The member's output. With nothing connected, items are checked and dropped."""

    def __init__(self, job: Job, element: Type, sole_use: SoleUse) -> None:
        self.element = element
        self.count = 0
        self._ends = job.ends
        self._conform = conformer_on_disk(element)
        self._secrets = Secrets(job.task.secrets) if job.task.secrets else None
        self._is_sure = sole_use.is_undivided

    def send(self, item: Any) -> Any:
        """Send at once, since the next item may be long in coming. Gives the checked item."""
        item = self._checked(item)
        if self._ends is not None:
            self._ends.put([item], self._is_sure())
        return item

    def send_all(self, items: Iterable[Any]) -> None:
        """Send items that are already at hand."""
        checked = map(self._checked, items)
        while batch := list(islice(checked, BATCH)):
            if self._ends is not None:
                self._ends.put(batch, self._is_sure())

    def _checked(self, item: Any) -> Any:
        self.count += 1
        try:
            item = self._conform(item)
        except Mismatch as mismatch:
            raise StepError("type_mismatch", f"item {self.count} is not a valid `{self.element}`: {mismatch}") from None
        if self._secrets and (problem := self._secrets.objection(item, f"item {self.count}")):
            raise StepError("step_failed", problem)
        return item


class Inflow:
    """One channel input. `fault` keeps the first item that did not fit, whoever catches the error."""

    def __init__(self, ends: Ends | None, name: str, element: Type, sole_use: SoleUse) -> None:
        self.name = name
        self.element = element
        self.fault: StepError | None = None
        self._ends = ends
        self._sole_use = sole_use
        self._conform = conformer_on_disk(element)
        self._numbers = count(1)
        self._collected: deque[Any] = deque()

    def take(self, most: int = BATCH) -> list[Any]:
        """Wait for items that are not yet checked. None at all means the end."""
        if self._collected:
            return [self._collected.popleft()]
        return self._ends.take(self.name, most, self._sole_use.is_undivided()) if self._ends else []

    def checked(self, item: Any) -> Any:
        number = next(self._numbers)
        try:
            return self._conform(item)
        except Mismatch as mismatch:
            message = f"item {number} of `{self.name}` is not a valid `{self.element}`: {mismatch}"
            self.fault = self.fault or StepError("type_mismatch", message)
            raise self.fault from None

    def collect(self) -> list[Any]:
        """All the items. The action can still take them afterwards."""
        gathered = Gathered(f"the channel `{self.name}`")
        while batch := self.take():
            gathered.add_all(map(self.checked, batch))
        self._ends, self._collected = None, deque(gathered.items)
        return gathered.items

    def shared_ends(self) -> Ends | None:
        """The member's ends, if other readers compete for this input's items."""
        return self._ends if self._ends and self._ends.is_shared(self.name) else None

    def detach(self) -> None:
        ends, self._ends = self._ends, None
        if ends is not None:
            ends.detach(self.name)


class Items:
    """What Python code gets for a channel: an iterator for `for` and `async for`, which threads may share."""

    def __init__(self, inflow: Inflow) -> None:
        self._inflow = inflow
        self._for_python = to_python(inflow.element) if has_python_form(inflow.element) else None
        self._at_hand: deque[Any] = deque()
        self._lock = threading.Lock()
        self._refilling: Future[bool] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        while True:
            try:
                item = self._at_hand.popleft()
                break
            except IndexError:
                pass
            if not self._refill():
                raise StopIteration
        item = self._inflow.checked(item)
        return self._for_python(item) if self._for_python else item

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        import asyncio

        while not self._at_hand:
            if self._refilling is None or self._refilling.done():
                self._refilling = in_background(self._refill)
            # A cancelled wait loses nothing: the thread still puts what it gets at hand.
            if not await asyncio.wrap_future(self._refilling):
                raise StopAsyncIteration
        return next(self)

    def __repr__(self) -> str:
        return f"<the items of `{self._inflow.name}`>"

    def _refill(self) -> bool:
        with self._lock:
            if self._at_hand:
                return True
            batch = self._inflow.take()
            self._at_hand += batch
            return bool(batch)


def in_background(work: Callable[[], _T]) -> "Future[_T]":
    """Work on a daemon thread. A pool's thread that waits on a channel would keep the process from ending."""
    from concurrent.futures import Future

    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="pipec-channel", daemon=True).start()
    return future
