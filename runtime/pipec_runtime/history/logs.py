"""Reading a run's logs piece by piece, however large they are, and while they grow."""

import codecs
import os
import time
from collections.abc import Iterator

from msgspec import Struct

from pipec_runtime.history import queries
from pipec_runtime.jobs.job import step_log
from pipec_runtime.jobs.logs import CHUNK_BYTES
from pipec_runtime.store import Store, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps

_LEAST_PAUSE = 0.1
# Looking at a large run takes a while, and following it should leave the machine to the run.
_PAUSE_PER_SECOND_OF_LOOKING = 5


class LogChunk(Struct):
    """Some of the log of one try, counted from 1, or else that try's traceback."""

    step: str
    attempt: int
    path: str | None
    text: str = ""
    traceback: str | None = None


def read_logs(
    store: Store, name: str, step: str | None, *, all_tries: bool, follow: bool, errors: str
) -> Iterator[LogChunk]:
    """With `follow`, until the run stops running. `errors` names the codec's way with bytes that are not UTF-8."""
    run = runs.find_run(store, name)
    logs: dict[int, _Log] = {}
    while True:
        began = time.monotonic()
        tries = tries_of(store, run, step, all_tries or follow)
        pause = max(_LEAST_PAUSE, (time.monotonic() - began) * _PAUSE_PER_SECOND_OF_LOOKING)
        is_last_look = not follow or run.status != "running"
        for each in tries:
            log = logs.get(each.job) or _Log(step_log(str(store.run_folder(run.id)), each.job), errors)
            if follow:
                logs[each.job] = log
            yield from log.news(each, is_last_look or each.has_ended)
        if is_last_look:
            return
        time.sleep(pause)
        run = runs.find_run(store, run.id)


class LoggedTry(Struct, gc=False):
    step: str
    attempt: int
    job: int
    has_ended: bool
    traceback: str | None


def tries_of(store: Store, run: StoredRun, step: str | None, all_tries: bool) -> list[LoggedTry]:
    """A list, since an open query would keep the database from shrinking for as long as a reader dawdles."""
    steps, tries = Steps(store, run.number), []
    for row in queries.rows_of(store, run, step):
        if all_tries:
            tries += [LoggedTry(row.id, each.attempt, each.number, True, None) for each in steps.earlier_tries(row)]
        if last := row.last_try:
            tries.append(LoggedTry(row.id, last.attempt, last.number, row.status != "running", row.traceback))
    return tries


class _Log:
    def __init__(self, path: str, errors: str) -> None:
        self._path = path
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors)
        self._read = 0
        self._is_done = False

    def news(self, of: LoggedTry, final: bool) -> Iterator[LogChunk]:
        if self._is_done:
            return
        self._is_done = final
        try:
            yield from (LogChunk(of.step, of.attempt, self._path, text) for text in self._texts(final) if text)
        except FileNotFoundError:
            pass
        except OSError as error:
            self._is_done = True
            yield LogChunk(of.step, of.attempt, self._path, f"(cannot read {self._path}: {error.strerror})\n")
        if final and of.traceback:
            yield LogChunk(of.step, of.attempt, self._path if self._read else None, traceback=of.traceback)

    def _texts(self, final: bool) -> Iterator[str]:
        with open(self._path, "rb") as file:
            # Only what is there now, so that one busy step cannot keep the others from being shown.
            size = os.fstat(file.fileno()).st_size
            file.seek(self._read)
            while self._read < size and (data := file.read(CHUNK_BYTES) + file.readline(CHUNK_BYTES)):
                self._read += len(data)
                yield self._decoder.decode(data)
        yield self._decoder.decode(b"", final)
