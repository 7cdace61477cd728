"""All of a run's logs as one list of lines, which is read or searched a page at a time from either end.

The tries come in the order in which they began, each with its log and then its traceback. A line's position is its
try's job, which of those two it is in, and its offset in bytes, so a position holds while the logs grow.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO, NamedTuple

from msgspec import Struct

from pipec_model.errors import PipecError
from pipec_runtime.history.logs import LoggedTry, tries_of
from pipec_runtime.jobs.job import step_log
from pipec_runtime.store import Store
from pipec_runtime.store.runs import StoredRun

START = "start"
MOST_BYTES_SEARCHED = 2**26
MOST_BYTES_GIVEN = 2**20
# A longer line is given in pieces.
BLOCK_BYTES = 2**16

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Line(Struct, gc=False):
    position: str
    step: str
    attempt: int
    text: str


class Lines(Struct):
    """Give `before` or `after` for the page on that side. Each is null if the log ends there."""

    lines: list[Line]
    before: str | None
    after: str | None


class _Position(NamedTuple):
    job: int
    part: int
    offset: int

    def __str__(self) -> str:
        return ".".join(map(str, self))


def search_logs(
    store: Store, run: StoredRun, step: str | None, search: str, before: str | None, after: str | None, limit: int
) -> Lines:
    """The lines that hold `search`, in any letter case: the last ones, or those next to a position."""
    backwards, given = after is None, after or before
    edge = None if given in (None, START) else _parsed(given)
    tries = sorted(tries_of(store, run, step, all_tries=True), key=lambda each: each.job, reverse=backwards)
    lines, reached = _page(_blocks_of(tries, str(store.run_folder(run.id)), edge, backwards), search, backwards, limit)
    far, near = reached and str(reached), edge and str(edge)
    return Lines(lines[::-1], far, near) if backwards else Lines(lines, near, far)


def _page(
    blocks: Iterator[tuple[LoggedTry, _Position, bytes]], search: str, backwards: bool, limit: int
) -> tuple[list[Line], _Position | None]:
    """The lines in the order in which they were met, and where to go on from if there may be more."""
    lines: list[Line] = []
    wanted, searched, given = search.casefold(), 0, 0
    for of, block_position, block in blocks:
        if searched >= MOST_BYTES_SEARCHED:
            return lines, _edge_of(block_position, block, backwards)
        searched += len(block)
        found = list(_lines_in(block_position, block)) if _holds(block.decode(errors="replace"), wanted) else []
        for position, data in reversed(found) if backwards else found:
            # A progress bar writes over its line.
            text = data.decode(errors="replace").rstrip("\r\n").rpartition("\r")[2]
            if not _holds(text, wanted):
                continue
            if len(lines) == limit or given >= MOST_BYTES_GIVEN:
                return lines, _edge_of(position, data, backwards)
            lines.append(Line(str(position), of.step, of.attempt, text))
            given += len(text)
    return lines, None


def _edge_of(position: _Position, data: bytes, backwards: bool) -> _Position:
    """Where to begin, so as to meet `data` first."""
    return position._replace(offset=position.offset + len(data)) if backwards else position


def _holds(text: str, wanted: str) -> bool:
    return not wanted or wanted in _ESCAPE.sub("", text).casefold()


def _lines_in(start: _Position, block: bytes) -> Iterator[tuple[_Position, bytes]]:
    offset = start.offset
    for data in BytesIO(block):
        yield _Position(start.job, start.part, offset), data
        offset += len(data)


def _blocks_of(
    tries: list[LoggedTry], run_folder: str, edge: _Position | None, backwards: bool
) -> Iterator[tuple[LoggedTry, _Position, bytes]]:
    for each in tries:
        for part in (1, 0) if backwards else (0, 1):
            place = each.job, part
            if edge and (place > edge[:2] if backwards else place < edge[:2]):
                continue
            # A try that printed nothing has no log.
            with suppress(OSError), _opened(each, part, run_folder) as file:
                size = file.seek(0, os.SEEK_END)
                start = min(edge.offset, size) if edge and place == edge[:2] else size if backwards else 0
                for offset, block in _blocks_before(file, start) if backwards else _blocks_from(file, start, size):
                    yield each, _Position(*place, offset), block


def _opened(of: LoggedTry, part: int, run_folder: str) -> BinaryIO:
    if part:
        return BytesIO((of.traceback or "").encode(errors="replace"))
    # A step can replace its log, and neither a link nor a pipe is one.
    return open(os.open(step_log(run_folder, of.job), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def _blocks_from(file: BinaryIO, start: int, size: int) -> Iterator[tuple[int, bytes]]:
    file.seek(start)
    while start < size and (block := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES)):
        yield start, block
        start += len(block)


def _blocks_before(file: BinaryIO, end: int) -> Iterator[tuple[int, bytes]]:
    while end > 0:
        start = file.seek(max(end - BLOCK_BYTES, 0))
        block = file.read(end - start)
        # The line that is cut off belongs to the block before.
        cut = block.find(b"\n", 0, -1) + 1 if start else 0
        end = start + cut
        yield end, block[cut:]


def _parsed(position: str | None) -> _Position:
    if not (found := re.fullmatch(r"([0-9]{1,18})\.([01])\.([0-9]{1,18})", position or "")):
        raise PipecError("input_invalid", "`before` and `after` take a position from an earlier reply, or `start`")
    return _Position(*map(int, found.groups()))
