"""How a member's `Ends` cross to another process, over any transport.

The hub stays in the run's process. Each of the member's ports has a wire of its own, since a call on one may block
while another goes on, and one more wire takes the calls that never block. Every call gets exactly one reply.
"""

import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, Protocol, cast

from pipec_model.errors import StepErrorCode
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.types import Channel
from pipec_runtime.jobs.job import Cancelled, ChannelDropped, Ends, Failed, Outcome, StepError, Succeeded, Task

BATCH_ITEMS = 500

# No input can have these names.
_CONTROL, _OUTPUT = "<control>", "<output>"


class Wire(Protocol):
    """One side of a link for picklable messages. Once either side is closed, both raise `EOFError` or `OSError`."""

    def send(self, message: Any, /) -> None: ...

    def receive(self) -> Any:
        """Wait for the next message."""

    def close(self) -> None:
        """May be called more than once, and from any thread."""


def wire_names(task: Task) -> list[str]:
    """The wires that a member needs."""
    resolve = GraphTypes(task.types).resolve
    inputs = [name for name, port in task.node.inputs.items() if isinstance(resolve(port.type), Channel)]
    return [_CONTROL, _OUTPUT, *inputs]


def relay(ends: Ends, wire: Wire) -> None:
    """On the run's side: answer one wire's calls until it closes or the group's try is over, and then close it."""
    with closing(wire), suppress(EOFError, OSError, ChannelDropped):
        while True:
            method, arguments = wire.receive()
            try:
                reply = getattr(ends, method)(*arguments)
            except StepError as error:
                reply = error.failure
            wire.send(reply)


class RemoteEnds:
    """On the worker's side. `wires` has one for each of `wire_names`.

    A thread sends whatever has gathered while the last batch was on its way, so a lone item is not delayed.
    """

    def __init__(self, wires: Mapping[str, Wire]) -> None:
        self._wires = wires
        self._turns = {name: threading.Lock() for name in wires}
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._gathered: list[Any] = []
        self._surely = False
        self._is_sending = False
        self._fault: BaseException | None = None
        threading.Thread(target=self._send_batches, name="pipec-channel", daemon=True).start()

    def put(self, items: list[Any], surely: bool) -> None:
        with self._lock:
            while len(self._gathered) >= BATCH_ITEMS and self._fault is None:
                self._changed.wait()
            if self._fault is not None:
                raise self._fault
            if not self._gathered:
                self._changed.notify_all()
            self._gathered += items
            self._surely = surely

    def take(self, input: str, most: int, surely: bool) -> list[Any]:
        if surely:
            # The hub would see a stall where an item that ends it is still on its way.
            self.flush()
        items: list[Any] = self._call(input, "take", input, most, surely)
        return items

    def borrow(self, input: str) -> list[Any]:
        return list(self._call(input, "borrow", input))

    def is_wanted(self) -> bool:
        return bool(self._call(_CONTROL, "is_wanted"))

    def settle(self, is_read: bool) -> None:
        self._call(_CONTROL, "settle", is_read)

    def is_shared(self, input: str) -> bool:
        return bool(self._call(_CONTROL, "is_shared", input))

    def detach(self, input: str) -> None:
        self._call(_CONTROL, "detach", input)

    def flush(self) -> None:
        """Wait until the hub has every item. Raises `ChannelDropped` or `StepError` if it never will."""
        with self._lock:
            while (self._gathered or self._is_sending) and self._fault is None:
                self._changed.wait()
            if self._fault is not None:
                raise self._fault

    def conclude(self, outcome: Outcome) -> Outcome:
        """Close the wires, and give the outcome to report: a success stands only once it is flushed."""
        try:
            if isinstance(outcome, Succeeded):
                self.flush()
        except StepError as error:
            return error.failure
        except ChannelDropped:
            return Cancelled()
        finally:
            self.close()
        return outcome

    def close(self) -> None:
        self._fail(ChannelDropped())
        for wire in self._wires.values():
            wire.close()

    def _call(self, name: str, method: str, *arguments: Any) -> Any:
        try:
            with self._turns[name]:
                self._wires[name].send((method, arguments))
                reply = self._wires[name].receive()
        except (EOFError, OSError):
            raise ChannelDropped from None
        if isinstance(reply, Failed):
            raise StepError(cast(StepErrorCode, reply.code), reply.message)
        return reply

    def _send_batches(self) -> None:
        try:
            while batch := self._next_batch():
                self._call(_OUTPUT, "put", batch, self._surely)
        except BaseException as fault:
            self._fail(fault)

    def _next_batch(self) -> list[Any]:
        with self._lock:
            self._is_sending = False
            self._changed.notify_all()
            while not self._gathered and self._fault is None:
                self._changed.wait()
            batch, self._gathered, self._is_sending = self._gathered, [], True
            self._changed.notify_all()
            return batch if self._fault is None else []

    def _fail(self, fault: BaseException) -> None:
        with self._lock:
            self._fault = self._fault or fault
            self._changed.notify_all()
