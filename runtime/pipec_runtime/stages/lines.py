"""A script's channels: its standard input and output, with one item on each line.

Only a channel's true end closes the script's input. Whatever else goes wrong, the pipe stays open until the script is
dead, so that it cannot act on a short list.
"""

import fcntl
import os
import select
import sys
import threading
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from pipec_model.values.data import quoted
from pipec_model.values.types import DURATION, TEXT, TIME, Type, base_of
from pipec_runtime.channels.items import Inflow, Sender, in_background
from pipec_runtime.jobs.job import ChannelDropped, Ends, StepError
from pipec_runtime.jobs.process_groups import GRACE_SECONDS, ProcessGroup

MAX_LINE_BYTES = 16 * 2**20

_CANCEL_CHECK_SECONDS = 0.05
_OFFER_SECONDS = 1.0
_EXCERPT_CHARACTERS = 80


class LineSender:
    """Sends what a script prints."""

    def __init__(self, sender: Sender, group: ProcessGroup) -> None:
        self._sender = sender
        self._group = group
        self._unfinished = bytearray()
        self._line = 0

    def write(self, data: bytes) -> None:
        lines = data.split(b"\n")
        self._unfinished += lines[0]
        if len(self._unfinished) > MAX_LINE_BYTES:
            where = f"line {self._line + 1} of the script's output"
            raise StepError("limit_exceeded", f"{where} is over {MAX_LINE_BYTES // 2**20} MiB; send a `File` instead")
        if len(lines) > 1:
            lines[0], self._unfinished = bytes(self._unfinished), bytearray(lines[-1])
            self._send(lines[:-1])

    def finish(self) -> None:
        """The script has succeeded, so a last line with no newline is whole."""
        if self._unfinished:
            self._send([bytes(self._unfinished)])
        if self._group.cancelled:
            raise StepError("step_failed", "the step was cancelled")

    def _send(self, lines: list[bytes]) -> None:
        """Another thread waits for the readers, so that a timeout or a stop need not."""
        if self._group.cancelled:
            return
        sent = in_background(lambda: self._sender.send_all(self._items(lines)))
        while not self._group.cancelled:
            with suppress(TimeoutError):
                sent.result(_CANCEL_CHECK_SECONDS)
                return

    def _items(self, lines: list[bytes]) -> Iterator[Any]:
        is_text = is_plain_line(self._sender.element)
        for line in lines:
            self._line += 1
            if self._line == 1:
                line = line.removeprefix(BOM_UTF8)
            try:
                text = line.removesuffix(b"\r").decode()
                if is_text or text.strip():
                    yield text if is_text else msgspec.json.decode(text)
            except UnicodeDecodeError:
                raise self._mismatch("is not UTF-8") from None
            except (msgspec.DecodeError, RecursionError) as error:
                raise self._mismatch(f"must be JSON, but is {quoted(text, _EXCERPT_CHARACTERS)} ({error})") from None

    def _mismatch(self, problem: str) -> StepError:
        where = f"item {self._sender.count + 1}, on line {self._line} of the script's output,"
        return StepError("type_mismatch", f"{where} {problem}")


class LineFeeder:
    """Writes a channel to a script's standard input, from a thread of its own."""

    def __init__(self, inflow: Inflow, group: ProcessGroup) -> None:
        self._inflow = inflow
        self._group = group
        self._count = 0
        self._fault: BaseException | None = None
        self._script_ended = threading.Event()
        self._is_paced = False
        self._is_done = threading.Event()

    def __enter__(self) -> int:
        """The pipe's reading end, which the caller gives to the script and closes."""
        reader, pipe = os.pipe()
        self._unstarted = [pipe]
        return reader

    def start(self, greeting: bytes) -> None:
        """The script has started. The thread takes over the pipe's writing end, where `greeting` comes first."""
        os.write(self._unstarted[0], greeting)
        threading.Thread(target=self._feed, args=(self._unstarted.pop(),), name="pipec-channel", daemon=True).start()

    def __exit__(self, kind: object, *error: object) -> None:
        """The script is dead. Raises what made the feeder kill it."""
        self._script_ended.set()
        for pipe in self._unstarted:
            os.close(pipe)
        if self._is_paced and kind is None and not self._group.cancelled:
            # The thread may have an item to give back.
            self._inflow.detach()
            self._is_done.wait(GRACE_SECONDS + _OFFER_SECONDS)
        if self._fault is not None:
            raise self._fault

    def _feed(self, pipe: int) -> None:
        try:
            self._write_items(pipe)
        except BaseException as fault:
            if isinstance(fault, ChannelDropped):
                self._group.cancel()
            else:
                self._fault = fault
                self._group.end()
            self._script_ended.wait()
        finally:
            os.close(pipe)
            self._is_done.set()

    def _write_items(self, pipe: int) -> None:
        inflow = self._inflow
        room = select.poll()
        room.register(pipe, select.POLLOUT)
        with suppress(BrokenPipeError):
            if sys.platform == "linux" and (ends := inflow.shared_ends()):
                self._is_paced = True
                self._offer_items(pipe, room, ends)
            else:
                while room.poll()[0][1] == select.POLLOUT and (batch := inflow.take()):
                    _write_all(pipe, b"".join(map(self._line, batch)))
        inflow.detach()

    def _offer_items(self, pipe: int, room: "select.poll", ends: Ends) -> None:
        """A shared queue's item is the script's only once it begins to read it. Until then it can be given back."""
        # The smallest pipe has room only when it is empty.
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1)
        while room.poll()[0][1] == select.POLLOUT and not self._script_ended.is_set():
            if not (borrowed := ends.borrow(self._inflow.name)):
                return
            line = self._line(borrowed[0])
            head, unread = line[: select.PIPE_BUF], b""
            try:
                os.write(pipe, head)
                while not room.poll(_OFFER_SECONDS * 1000) and not (self._script_ended.is_set() or ends.is_wanted()):
                    pass
                unread = _take_back(pipe) if room.poll(0) != [(pipe, select.POLLOUT)] else b""
            except BrokenPipeError:
                unread = head
            ends.settle(unread != head)
            if unread != head:
                _write_all(pipe, unread + line[len(head) :])
            else:
                # The reader that wants it goes first.
                self._script_ended.wait(_CANCEL_CHECK_SECONDS)

    def _line(self, item: Any) -> bytes:
        item = self._inflow.checked(item)
        self._count += 1
        if not is_plain_line(self._inflow.element):
            return msgspec.json.encode(item) + b"\n"
        if "\n" in item:
            problem = f"item {self._count} of `{self._inflow.name}` holds a newline, and a script reads one item a line"
            raise StepError("type_mismatch", f"{problem}; declare the port's items as `Json` to get them quoted")
        return f"{item}\n".encode()


def is_plain_line(item: Type) -> bool:
    """Whether a script reads and prints such an item as it is. Any other is JSON, paths included."""
    return base_of(item) in (TEXT, TIME, DURATION)


def _write_all(pipe: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(pipe, rest) :]


def _take_back(pipe: int) -> bytes:
    """Empty a pipe through its writing end. A reading end that stayed open would hide the script's closing its own."""
    with open(f"/proc/self/fd/{pipe}", "rb", 0) as reader:
        os.set_blocking(reader.fileno(), False)
        return reader.read(select.PIPE_BUF) or b""
