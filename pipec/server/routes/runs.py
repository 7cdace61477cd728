"""Starting, listing and controlling runs. Each gets a process of its own."""

from typing import Any

from msgspec import Struct, field

from pipec.api import clearing, history, resuming, running
from pipec.filesystem import store_home
from pipec.server.access import Within
from pipec.server.routing import BY, Body, Limit, Routes
from pipec_runtime.driver.attempt import Host
from pipec_runtime.history import pages
from pipec_runtime.history.queries import run_details
from pipec_runtime.history.usage import Usage
from pipec_runtime.records.run import Run, RunDetails, RunStatus, RunSummary
from pipec_runtime.runs.cleanup import Clearance
from pipec_runtime.store import Store
from pipec_runtime.store.runs import find_run

routes = Routes()


class Start(Body):
    """`file` is needed if several served files have a pipeline of that name."""

    pipeline: str
    inputs: dict[str, Any] = field(default_factory=dict)
    file: str | None = None


class Stop(Body):
    step: str | None = None


class Resume(Body):
    step: bool = False
    confirm_non_idempotent: bool = False


class Redo(Body):
    first: str | None = field(default=None, name="from")
    confirm_non_idempotent: bool = False


class Keep(Body):
    keep: bool = True


class Kept(Struct):
    run_id: str
    kept: bool


class Runs(Struct):
    runs: list[RunSummary]


@routes.add("GET /runs")
def list_runs(
    pipeline: str | None = None, status: RunStatus | None = None, before: str | None = None, limit: Limit = 100
) -> Runs:
    """The newest first. For the next page, give the last id as `before`."""
    with Store(store_home()) as store:
        return Runs(pages.runs_page(store, pipeline, status, before, limit))


@routes.add("POST /runs", 201)
def start_run(reach: Within, body: Start) -> Run:
    compiled = reach.catalogue.find(body.pipeline, body.file)
    reach.check_inputs(compiled.graph, body.inputs)
    return running.start(compiled, body.inputs, running.run_options(keep_going=False), Host(elsewhere=True), by=BY)


@routes.add("GET /runs/{run}")
def show_run(run: str, steps: bool = True) -> RunDetails:
    """`steps=false` leaves the steps out, which is far quicker for a large run."""
    if steps:
        return history.show_run(run)
    with Store(store_home()) as store:
        return run_details(store, find_run(store, run), [])


@routes.add("DELETE /runs/{run}")
def clear_run(run: str) -> Clearance:
    return clearing.clear_runs(run, None)


@routes.add("POST /runs/{run}/stop")
def stop_run(reach: Within, run: str, body: Stop) -> Run:
    return resuming.stop_run(reach.run(run).id, body.step, BY, Host(elsewhere=True))


@routes.add("POST /runs/{run}/resume")
def resume_run(reach: Within, run: str, body: Resume) -> Run:
    request = resuming.request_for({}, body.confirm_non_idempotent, one_step=body.step, host=Host(elsewhere=True))
    return resuming.resume_run(reach.run(run).id, request)


@routes.add("POST /runs/{run}/retry")
def retry_run(reach: Within, run: str, body: Redo) -> Run:
    request = resuming.request_for({}, body.confirm_non_idempotent, host=Host(elsewhere=True))
    return resuming.retry_run(reach.run(run).id, request, body.first)


@routes.add("POST /runs/{run}/keep")
def keep_run(run: str, body: Keep) -> Kept:
    return Kept(clearing.keep_run(run, None, body.keep), body.keep)


@routes.add("GET /space")
def show_space() -> Usage:
    return clearing.space(None, None)
