"""Starting, listing and controlling runs. Each gets a process of its own."""

from itertools import chain
from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import StreamingResponse
from msgspec import Struct, defstruct, field
from msgspec.structs import asdict, replace

from pipec.api import cleanup, history, resume
from pipec.api.run import start
from pipec.api.times import read_time
from pipec.server.access import InProject, Sender, Within
from pipec.server.routing import Body, Limit, Offset, Routes
from pipec_runtime.driver.attempt import Host
from pipec_runtime.history.queries import run_details, summary_of
from pipec_runtime.history.run_search import RunQuery, find_runs, inputs_preview
from pipec_runtime.history.usage import Usage
from pipec_runtime.options import settings_of
from pipec_runtime.records.run import Run, RunDetails, RunStatus, RunSummary
from pipec_runtime.runs.cleanup import Clearance, RemovedUploads
from pipec_runtime.store.runs import find_run

routes = Routes()


# The settings that a client may choose. The rest are limits, or name machines, so they stay the project's.
RunOptions = defstruct(
    "RunOptions",
    [(name, setting.kind.written | None, None) for name, setting in settings_of().items() if setting.request],
    bases=(Body,),
)


class WithOptions(Body, kw_only=True):
    options: RunOptions = field(default_factory=RunOptions)  # type: ignore[valid-type]


class Start(WithOptions):
    """`file` is needed if several served files have a pipeline of that name."""

    pipeline: str
    inputs: dict[str, Any] = field(default_factory=dict)
    file: str | None = None


class Stop(Body):
    step: str | None = None


class Resume(WithOptions):
    step: bool = False
    confirm_non_idempotent: bool = False


class Redo(WithOptions):
    first: str | None = field(default=None, name="from")
    confirm_non_idempotent: bool = False


class Keep(Body):
    keep: bool = True


class Kept(Struct):
    run_id: str
    kept: bool


class Runs(Struct):
    """`total` counts all that match. `inputs` has a line about each run's inputs, by its id."""

    runs: list[RunSummary]
    total: int
    inputs: dict[str, str]


class ServedRun(Struct):
    """`served_as` is the `file` that starts its pipeline again. `not_served` says why it cannot be carried on here."""

    served_as: str | None
    not_served: str | None


@routes.add("GET /runs")
def list_runs(
    project: InProject,
    search: Annotated[str, Query(max_length=200)] = "",
    pipeline: str | None = None,
    file: Annotated[str | None, Query(pattern=r"^[^\x00]*$")] = None,
    status: RunStatus | None = None,
    kept: bool | None = None,
    since: str | None = None,
    until: str | None = None,
    before: str | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Runs:
    """The newest first. For the next page, give `offset`, or the last id as `before`.

    Each word of `search` is part of an id, a pipeline's name or an input's value, or is `name=value`.
    """
    first, last = (read_time(text, name) if text else None for name, text in [("since", since), ("until", until)])
    query = RunQuery(
        search=search, pipeline=pipeline, file=file, status=status, kept=kept, since=first, until=last, before=before
    )
    with project.store() as store:
        found, total = find_runs(store, query, offset, limit)
        previews = {run.id: inputs_preview(store, run) for run in found}
    return Runs([RunSummary(**summary_of(run)) for run in found], total, previews)


@routes.add("POST /runs", 201)
def start_run(project: InProject, served_project: Within, by: Sender, body: Start) -> Run:
    compiled = served_project.catalogue.find(body.pipeline, body.file)
    inputs = served_project.read_inputs(compiled.graph, body.inputs)
    options = replace(project.options(**asdict(body.options)), within=tuple(map(str, served_project.catalogue.roots)))
    return start(project, compiled, inputs, options, Host(elsewhere=True), by=by)


@routes.add("GET /runs/{run}", gives=RunDetails)
def show_run(project: InProject, run: str, steps: bool = True) -> RunDetails | StreamingResponse:
    """`steps=false` leaves the steps out, which is far quicker for a large run."""
    if steps:
        pieces = history.run_as_json(project, run)
        return StreamingResponse(chain([next(pieces)], pieces), media_type="application/json")
    with project.store() as store:
        return run_details(store, find_run(store, run), [])


@routes.add("GET /runs/{run}/served")
def show_service(project: InProject, served_project: Within, run: str) -> ServedRun:
    with project.store() as store:
        found = find_run(store, run)
    source = served_project.source_of(found)
    return ServedRun(
        source.name if source and found.pipeline in source.pipelines else None, served_project.refusal_of(found)
    )


@routes.add("DELETE /runs/{run}")
def clear_run(project: InProject, run: str) -> Clearance:
    return cleanup.clear_runs(project, run, None)


@routes.add("POST /runs/{run}/stop")
def stop_run(project: InProject, served_project: Within, by: Sender, run: str, body: Stop) -> Run:
    return resume.stop_run(project, served_project.run(run).id, body.step, by, Host(elsewhere=True))


@routes.add("POST /runs/{run}/resume")
def resume_run(project: InProject, served_project: Within, run: str, body: Resume) -> Run:
    flags, confirmed = asdict(body.options), body.confirm_non_idempotent
    return resume.resume_run(project, served_project.run(run).id, flags, confirmed, body.step, Host(elsewhere=True))


@routes.add("POST /runs/{run}/retry")
def retry_run(project: InProject, served_project: Within, run: str, body: Redo) -> Run:
    flags, confirmed = asdict(body.options), body.confirm_non_idempotent
    return resume.retry_run(project, served_project.run(run).id, flags, confirmed, body.first, Host(elsewhere=True))


@routes.add("POST /runs/{run}/keep")
def keep_run(project: InProject, run: str, body: Keep) -> Kept:
    return Kept(cleanup.keep_run(project, run, None, body.keep), body.keep)


@routes.add("GET /space")
def show_space(project: InProject) -> Usage:
    return cleanup.space(project, None, None)


@routes.add("DELETE /uploads")
def clear_uploads(project: InProject) -> RemovedUploads:
    """Those that nothing needs."""
    return cleanup.clear_uploads(project)
