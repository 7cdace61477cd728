"""A run's files, and its report."""

from pathlib import Path

from fastapi import Response
from fastapi.responses import FileResponse
from msgspec import Struct
from msgspec.structs import asdict

from pipec.api.report import report_of
from pipec.filesystem import invalid
from pipec.render.pictures.report import as_report
from pipec.server.access import InProject
from pipec.server.routing import BYTES, Limit, Offset, Routes
from pipec.server.run_files import RunFolder, StepFile
from pipec_model.errors import PipecError
from pipec_model.values.data import quoted
from pipec_runtime.files.folders import files_below
from pipec_runtime.history import pages
from pipec_runtime.records.run import StepDetails
from pipec_runtime.store.runs import find_run, values_of

MOST_FILES_LISTED = 1000
_NEVER_RUN = {"Content-Security-Policy": "sandbox; default-src 'none'"}

routes = Routes()


class StepWithFiles(StepDetails, kw_only=True):
    files: list[StepFile]


class FilePage(Struct):
    files: list[StepFile]
    total: int


@routes.add("GET /runs/{run}/step")
def show_step(project: InProject, run: str, step: str, files: bool = True) -> StepWithFiles:
    """With its first files, unless `files=false`. `GET /runs/{run}/files` lists them all."""
    with project.store() as store:
        found = find_run(store, run)
        details, folder = pages.one_step(store, found, step), RunFolder(store, found)
    paths = _of_step(folder, details)[:MOST_FILES_LISTED] if files else []
    listed = [folder.described(path, details.folder or str(folder.path)) for path in paths]
    return StepWithFiles(**asdict(details), files=listed)


@routes.add("GET /runs/{run}/files")
def list_files(
    project: InProject,
    run: str,
    step: str | None = None,
    output: str | None = None,
    offset: Offset = 0,
    limit: Limit = 200,
) -> FilePage:
    """Those of a step, or those that one of the run's outputs names. To download one, give its `path` as `name`."""
    if (step is None) == (output is None):
        raise invalid("give either `step` or `output`")
    with project.store() as store:
        found = find_run(store, run)
        folder = RunFolder(store, found)
        if step is not None:
            paths = _of_step(folder, pages.one_step(store, found, step))
        else:
            paths = folder.downloadable(folder.named_in((values_of(store, found).outputs or {}).get(output or "")))
    return FilePage([folder.described(path) for path in paths[offset : offset + limit]], len(paths))


@routes.add("GET /runs/{run}/file", gives=BYTES)
def download_file(project: InProject, run: str, name: str, step: str | None = None) -> FileResponse:
    """`name` starts at the folder of `step`, or is a whole path."""
    with project.store() as store:
        found = find_run(store, run)
        folder, start = RunFolder(store, found), step and pages.one_step(store, found, step).folder
    path = folder.real_file(Path(start or folder.path, name))
    if path is None:
        raise PipecError("not_found", f"`{step or found.id}` has no file {quoted(name)} among the run's files")
    return FileResponse(path, headers=_NEVER_RUN, media_type=BYTES, filename=Path(name).name)


@routes.add("GET /runs/{run}/report", gives=BYTES)
def download_report(project: InProject, run: str) -> Response:
    """The page that `pipec runs report` writes."""
    report = report_of(project, run)
    saved = {"Content-Disposition": f'attachment; filename="{report.run.run_id}.html"'}
    return Response(as_report(report), headers=_NEVER_RUN | saved, media_type=BYTES)


def _of_step(folder: RunFolder, step: StepDetails) -> list[Path]:
    """What its result names, then the rest of its folder."""
    made = [path for path, _ in files_below(Path(step.folder))] if step.folder else []
    return folder.downloadable([*folder.named_in(step.result), *made])
