"""Carries out the scheduler's orders about channels, and gives each member's job its ends."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from pipec_runtime.channels.hub import Hub
from pipec_runtime.jobs.job import ChannelDropped, Ends
from pipec_runtime.scheduler.messages import (
    ChannelOrder,
    CloseChannels,
    Event,
    Leave,
    OpenChannels,
    Pull,
    Pulled,
    Stalled,
)


class ChannelRouter:
    """`folder` takes the items that streams spill. `tell` is called from other threads."""

    def __init__(self, folder: str, tell: Callable[[Event], None]) -> None:
        self._folder = folder
        self._tell = tell
        self._groups: dict[int, _Group] = {}

    def obey(self, order: ChannelOrder) -> None:
        if isinstance(order, OpenChannels):
            self._groups[order.group] = _Group(order, self._folder, self._tell)
        elif group := self._groups.get(order.group):
            match order:
                case Leave():
                    group.hub.leave(order.step)
                case Pull():
                    group.pull(order)
                case CloseChannels():
                    self._groups.pop(order.group).close()

    def ends(self, group: int, step: str) -> Ends:
        return LocalEnds(self._groups[group].hub, step)

    def close(self) -> None:
        while self._groups:
            self._groups.popitem()[1].close()


class LocalEnds:
    def __init__(self, hub: Hub, member: str) -> None:
        self._hub = hub
        self._member = member

    def put(self, items: list[Any], surely: bool) -> None:
        self._hub.put(self._member, items, surely)

    def take(self, input: str, most: int, surely: bool) -> list[Any]:
        return self._hub.take(self._member, input, most, lambda: surely)

    def borrow(self, input: str) -> list[Any]:
        return self._hub.take(self._member, input, 1, lambda: False, lend=True)

    def is_wanted(self) -> bool:
        return self._hub.is_wanted(self._member)

    def settle(self, is_read: bool) -> None:
        self._hub.settle(self._member, is_read)

    def is_shared(self, input: str) -> bool:
        return self._hub.is_shared(self._member, input)

    def detach(self, input: str) -> None:
        self._hub.detach(self._member, input)


class _Group:
    def __init__(self, order: OpenChannels, folder: str, tell: Callable[[Event], None]) -> None:
        self.hub = Hub(order, folder, lambda step, message: tell(Stalled(step, order.group, message)))
        self._inputs = {link.reader: link.input for link in order.links}
        self._tell = tell
        self._feeders: dict[str, _Feeder] = {}

    def pull(self, order: Pull) -> None:
        if order.step not in self._feeders:
            self._feeders[order.step] = _Feeder(self.hub, self._inputs[order.step], self._tell)
        self._feeders[order.step].pull(order)

    def close(self) -> None:
        self.hub.drop()
        for feeder in self._feeders.values():
            feeder.requests.put(None)


class _Feeder:
    """A thread that waits for a loop's items, one for each request."""

    def __init__(self, hub: Hub, input: str, tell: Callable[[Event], None]) -> None:
        self.requests: SimpleQueue[Pull | None] = SimpleQueue()
        self._latest: Pull | None = None
        threading.Thread(target=self._feed, args=(hub, input, tell), name="pipec-channel", daemon=True).start()

    def pull(self, order: Pull) -> None:
        is_new = self._latest is None or self._latest.number != order.number
        self._latest = order
        if is_new:
            self.requests.put(order)

    def _is_blocked(self) -> bool | None:
        return True if self._latest and self._latest.idle else None

    def _feed(self, hub: Hub, input: str, tell: Callable[[Event], None]) -> None:
        with suppress(ChannelDropped):
            while order := self.requests.get():
                items = hub.take(order.step, input, 1, self._is_blocked)
                tell(Pulled(order.step, order.group, items[0] if items else None, closed=not items))
