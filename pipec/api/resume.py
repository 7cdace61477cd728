"""Carrying a stored run on, or stopping it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipec.api.compile import AnyPath, compile_file
from pipec.api.outputs import copy_outputs
from pipec.filesystem import refusing_faults
from pipec.project import Project
from pipec.settings import Keyword
from pipec_model.graph.nodes import Graph
from pipec_runtime.driver.attempt import Host
from pipec_runtime.history import queries
from pipec_runtime.records.run import Run
from pipec_runtime.runs import resume as stored
from pipec_runtime.runs.resume import Request
from pipec_runtime.store import runs


@refusing_faults()
def resume(
    run: str,
    *,
    step: bool = False,
    confirm_non_idempotent: bool = False,
    output_dir: AnyPath | None = None,
    profile: str | None = None,
    **options: Keyword,
) -> Run:
    """Continue an interrupted, cancelled or waiting run, named by its id or `"last"`.

    With `step`, one step runs and the run is left `waiting`. A step that was cut off midway is repeated only if it is
    idempotent, or with `confirm_non_idempotent`. `options` are those of `run`, and each replaces the run's own.
    A refusal raises `PipecError`.
    """
    project = Project.at(profile=profile)
    request = request_for(project, options, confirm_non_idempotent, one_step=step)
    return with_copies(project, resume_run(project, run, request), output_dir)


@refusing_faults()
def retry(
    run: str,
    *,
    from_step: str | None = None,
    confirm_non_idempotent: bool = False,
    output_dir: AnyPath | None = None,
    profile: str | None = None,
    **options: Keyword,
) -> Run:
    """Repeat the unhandled failures of a failed run. The rest is as for `resume`.

    `from_step` redoes that step and all downstream of it, in any run that has ended.
    """
    project = Project.at(profile=profile)
    request = request_for(project, options, confirm_non_idempotent)
    return with_copies(project, retry_run(project, run, request, from_step), output_dir)


@refusing_faults()
def stop(run: str, *, step: str | None = None) -> Run:
    """Stop a run, or only that step, loop or call of it, and let its `always` tasks run.

    A live run is given ten seconds, after which it is returned as it stands. A refusal raises `PipecError`.
    """
    project = Project.at()
    return stop_run(project, run, step)


def request_for(
    project: Project, given: Mapping[str, Any], confirmed: bool, *, one_step: bool = False, host: Host | None = None
) -> Request:
    """Only the options that were given count: the run already has the settings that it started with."""
    options = project.overrides(**given) | ({"steps": 1} if one_step else {})
    return Request(options=options, confirmed=confirmed, rebuild=_current_graph, host=host or Host())


def resume_run(project: Project, run: str, request: Request) -> Run:
    with project.store() as store:
        return stored.resume(store, run, request)


def retry_run(project: Project, run: str, request: Request, first: str | None) -> Run:
    with project.store() as store:
        return stored.retry(store, run, request, first)


def stop_run(project: Project, run: str, step: str | None, by: str | None = None, host: Host | None = None) -> Run:
    with project.store() as store:
        return stored.stop(store, run, host or Host(), step, by)


def carry_on(project: Project, run_id: str, host: Host | None = None) -> Run:
    """Have a run take the reply that was left for it: in this process, unless it has one."""
    with project.store() as store:
        return stored.carry_on(store, run_id, host or Host())


def id_and_graph(project: Project, run: str) -> tuple[str, Graph]:
    """`last` may name another run a moment later, so a command looks it up once."""
    with project.store() as store:
        run_id = runs.find_run(store, run).id
        return run_id, queries.graph_of(store, run_id)[0]


def _current_graph(file: str, pipeline: str) -> Graph | None:
    return compile_file(Path(file), pipeline).graph if os.path.exists(file) else None


def with_copies(project: Project, run: Run, output_dir: AnyPath | None) -> Run:
    if output_dir is not None:
        copy_outputs(project, id_and_graph(project, run.run_id)[1], run, Path(output_dir))
    return run
