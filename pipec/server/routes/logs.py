"""What a run's steps printed."""

import codecs
import os
from pathlib import Path

from msgspec import Struct

from pipec.filesystem import refusing
from pipec.server.access import InProject
from pipec.server.routing import Limit, Routes
from pipec.server.run_files import RunFolder
from pipec_runtime.history import log_search, pages
from pipec_runtime.store.runs import find_run

LOG_PIECE_BYTES = 2**18

routes = Routes()


class LogPiece(Struct):
    text: str
    next_offset: int
    size: int


@routes.add("GET /runs/{run}/logs")
def search_logs(
    project: InProject,
    run: str,
    step: str | None = None,
    search: str = "",
    before: str | None = None,
    after: str | None = None,
    limit: Limit = 500,
) -> log_search.Lines:
    """The last lines of all tries of all steps, or of `step` and those inside it. `after=start` gives the first."""
    with project.store() as store:
        return log_search.search_logs(store, find_run(store, run), step, search, before, after, limit)


@routes.add("GET /runs/{run}/log")
def read_log(project: InProject, run: str, step: str, offset: int = 0) -> LogPiece:
    """A piece of the last try's log. `offset` is in bytes, and a negative one counts from the end."""
    with project.store() as store:
        found = find_run(store, run)
        details, folder = pages.one_step(store, found, step), RunFolder(store, found)
    path = details.log and folder.real_file(Path(details.log))
    if not path:
        return LogPiece("", 0, 0)
    with refusing(f"read {path}"), path.open("rb") as log:
        size = log.seek(0, os.SEEK_END)
        start = log.seek(min(offset, size) if offset >= 0 else max(size + offset, 0))
        data = log.read(min(LOG_PIECE_BYTES, size - start))
    # Half a character is left for the next piece, if one can come.
    is_last = start + len(data) == size and details.status != "running"
    text, used = codecs.utf_8_decode(data, "replace", is_last)
    return LogPiece(text, start + used, size)
