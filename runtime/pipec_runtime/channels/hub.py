"""The channels of one try of a group, in the run's own process.

Every member's sending and reading ends up here, wherever it runs, so one lock sees who is blocked. A group has stalled
when all its members are, and none of them can go on. A member may have other work in hand while one of its threads or
pipes is blocked; it is then not `surely` blocked, and the hub waits `DOUBT_SECONDS` for any item to move.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from pipec_runtime.channels.buffers import Buffer, SpillingBuffer
from pipec_runtime.jobs.job import ChannelDropped, StepError
from pipec_runtime.scheduler.messages import OpenChannels

DOUBT_SECONDS = 10.0
_LOOK_SECONDS = 0.2


class _Wait(Struct, eq=False):
    member: str
    doing: str
    is_over: Callable[[], bool]
    surely: Callable[[], bool | None]
    buffers: list[Buffer] = []


class Hub:
    """`stalled` is called once, with a member and what each one waits for."""

    def __init__(self, group: OpenChannels, folder: str, stalled: Callable[[str, str], None]) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._members = dict.fromkeys(group.members)
        self._outputs: dict[str, list[Buffer]] = defaultdict(list)
        self._inputs: dict[str, dict[str, list[Buffer]]] = defaultdict(lambda: defaultdict(list))
        self._waits: list[_Wait] = []
        # A woken thread may wait long for the interpreter, and waking it again for each item would be costly.
        self._has_sleepers = False
        self._still_since: float | None = None
        self._dropped = False
        self._stalled: Callable[[str, str], None] | None = stalled
        for link in group.links:
            buffers = self._outputs[link.sender]
            if link.kind != "queue" or not buffers:
                buffers.append(SpillingBuffer(folder) if link.kind == "stream" else Buffer())
            buffers[-1].readers += 1
            self._inputs[link.reader][link.input].append(buffers[-1])

    def put(self, member: str, items: list[Any], surely: bool) -> None:
        """Send items, waiting while a reader is too far behind."""
        with self._lock:
            if self._dropped:
                raise ChannelDropped
            for buffer in self._outputs[member]:
                if buffer.is_full():
                    self._block(_Wait(member, "to send", lambda full=buffer: not full.is_full(), lambda: surely))  # type: ignore[misc]
                if buffer.readers:
                    try:
                        buffer.add(items)
                    except OSError as error:
                        raise StepError("step_failed", f"its stream cannot be written: {error.strerror}") from None
            if self._has_sleepers:
                self._wake()

    def take(
        self, member: str, input: str, most: int, surely: Callable[[], bool | None], lend: bool = False
    ) -> list[Any]:
        """Wait for one to `most` items; none means that every sender has succeeded.

        While it waits, `surely` says whether the member is blocked by that, or gives None if it is known not to be.
        """
        with self._lock:
            buffers = self._inputs[member][input]

            def is_over() -> bool:
                return any(each.has_items() for each in buffers) or all(each.has_ended() for each in buffers)

            if self._dropped or not is_over():
                self._block(_Wait(member, f"for an item on `{input}`", is_over, surely, buffers))
            for place, buffer in enumerate(buffers):
                if buffer.has_items():
                    # Senders take turns, so that a busy one cannot shut out the others.
                    buffers.append(buffers.pop(place))
                    if self._has_sleepers:
                        self._wake()
                    items = buffer.take(most)
                    if lend:
                        (buffer.lent[member],) = items
                    return items
            return []

    def is_wanted(self, member: str) -> bool:
        with self._lock:
            return any(
                buffer.closed and buffer in wait.buffers for buffer in self._lenders(member) for wait in self._waits
            )

    def settle(self, member: str, is_read: bool) -> None:
        with self._lock:
            for buffer in self._lenders(member):
                item = buffer.lent.pop(member)
                if not is_read and buffer.readers:
                    buffer.items.appendleft(item)
            self._wake()

    def is_shared(self, member: str, input: str) -> bool:
        """Whether other readers compete for this input's items."""
        with self._lock:
            return any(buffer.readers > 1 for buffer in self._inputs[member][input])

    def detach(self, member: str, input: str) -> None:
        """The member reads no more of this input."""
        with self._lock:
            self._detach(self._inputs[member][input])
            self._wake()

    def leave(self, member: str) -> None:
        with self._lock:
            del self._members[member]
            for buffer in self._outputs[member]:
                buffer.closed = True
            for buffers in self._inputs[member].values():
                self._detach(buffers)
            for buffer in self._lenders(member):
                del buffer.lent[member]
            self._wake()

    def drop(self) -> None:
        with self._lock:
            self._dropped = True
            for buffers in self._outputs.values():
                for buffer in buffers:
                    buffer.drop()
            self._changed.notify_all()

    def _lenders(self, member: str) -> list[Buffer]:
        return [buffer for buffers in self._outputs.values() for buffer in buffers if member in buffer.lent]

    def _detach(self, buffers: list[Buffer]) -> None:
        while buffers:
            buffer = buffers.pop()
            buffer.readers -= 1
            if not buffer.readers:
                buffer.drop()

    def _wake(self) -> None:
        self._has_sleepers, self._still_since = False, None
        self._changed.notify_all()

    def _block(self, wait: _Wait) -> None:
        self._waits.append(wait)
        try:
            while not self._dropped and not wait.is_over():
                self._has_sleepers = True
                if not self._changed.wait(_LOOK_SECONDS):
                    self._look_for_a_stall()
        finally:
            self._waits.remove(wait)
        if self._dropped:
            raise ChannelDropped

    def _look_for_a_stall(self) -> None:
        blocked = {wait.member: wait for wait in self._waits if wait.surely() is not None}
        if self._members.keys() - blocked.keys() or any(wait.is_over() for wait in self._waits):
            self._still_since = None
            return
        self._still_since = self._still_since or time.monotonic()
        waits = [blocked[member] for member in self._members]
        is_certain = all(wait.surely() for wait in waits) or time.monotonic() - self._still_since > DOUBT_SECONDS
        if waits and is_certain and self._stalled is not None:
            stalled, self._stalled = self._stalled, None
            who = "; ".join(f"`{wait.member}` waits {wait.doing}" for wait in waits)
            stalled(waits[0].member, f"its channels have stalled: {who}. Read them in step, or use a `stream`")
