"""A step's log and files."""

import codecs
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fastapi.responses import FileResponse
from msgspec import Struct
from msgspec.structs import asdict

from pipec.filesystem import refusing
from pipec.project import Project
from pipec.server.access import InProject
from pipec.server.routing import BYTES, Routes
from pipec_model.errors import PipecError
from pipec_model.values.data import quoted
from pipec_runtime.files.folders import files_below
from pipec_runtime.history import pages
from pipec_runtime.records.run import StepDetails
from pipec_runtime.store.runs import find_run

MOST_FILES_LISTED = 1000
LOG_PIECE_BYTES = 2**18

routes = Routes()


class StepFile(Struct):
    """`name` is what a download asks for, and `path` is how a result names the file."""

    name: str
    size: int
    path: str


class StepWithFiles(StepDetails, kw_only=True):
    files: list[StepFile]


class LogPiece(Struct):
    text: str
    next_offset: int
    size: int


@routes.add("GET /runs/{run}/step")
def show_step(project: InProject, run: str, step: str) -> StepWithFiles:
    """With the files in its folder, and the run's other files that its result names."""
    details, run_folder = _step(project, run, step)
    named = (Path(text) for text in _texts(details.result) if text.startswith(f"{run_folder}/"))
    made = (path for path, _ in files_below(Path(details.folder))) if details.folder else ()
    paths = dict.fromkeys([*islice(named, MOST_FILES_LISTED), *islice(made, MOST_FILES_LISTED)])
    files = [
        StepFile(str(path).removeprefix(f"{details.folder}/"), real.stat().st_size, str(path))
        for path in paths
        if str(path).isprintable() and (real := _file_in(run_folder, path))
    ]
    return StepWithFiles(**asdict(details), files=files)


@routes.add("GET /runs/{run}/log")
def read_log(project: InProject, run: str, step: str, offset: int = 0) -> LogPiece:
    """A piece of the last try's log. `offset` is in bytes, and a negative one counts from the end."""
    details, run_folder = _step(project, run, step)
    path = details.log and _file_in(run_folder, Path(details.log))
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


@routes.add("GET /runs/{run}/file", gives=BYTES)
def download_file(project: InProject, run: str, step: str, name: str) -> FileResponse:
    details, run_folder = _step(project, run, step)
    path = _file_in(run_folder, Path(details.folder or run_folder, name))
    if path is None:
        raise PipecError("not_found", f"`{step}` has no file {quoted(name)} among the run's files")
    policy = {"Content-Security-Policy": "sandbox; default-src 'none'"}
    return FileResponse(path, headers=policy, media_type=BYTES, filename=Path(name).name)


def _step(project: Project, run: str, step: str) -> tuple[StepDetails, Path]:
    with project.store() as store:
        found = find_run(store, run)
        return pages.one_step(store, found, step), store.run_folder(found.id)


def _file_in(folder: Path, path: Path) -> Path | None:
    """Where a path leads, if that is a plain file in the folder."""
    if not os.path.isfile(path):
        return None
    return real if (real := path.resolve()).is_relative_to(folder.resolve()) else None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
