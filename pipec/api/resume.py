"""Resuming, retrying and stopping: the runtime's `runs.resume`, with the project's settings and the compiler."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipec.api.compile import AnyPath, compile_file
from pipec.api.history import graph_of
from pipec.api.outputs import copy_outputs
from pipec.filesystem import refusing_faults
from pipec.project import Project
from pipec.settings import Keyword
from pipec_model.graph.nodes import Graph
from pipec_runtime.driver.attempt import Host
from pipec_runtime.records.run import Run
from pipec_runtime.runs import resume as stored
from pipec_runtime.runs.resume import Request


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
    return with_copies(project, resume_run(project, run, options, confirm_non_idempotent, step), output_dir)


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
    return with_copies(project, retry_run(project, run, options, confirm_non_idempotent, from_step), output_dir)


@refusing_faults()
def stop(run: str, *, step: str | None = None) -> Run:
    """Stop a run, or only that step, loop or call of it, and let its `always` tasks run.

    A live run is given ten seconds, after which it is returned as it stands. A refusal raises `PipecError`.
    """
    return stop_run(Project.at(), run, step)


def resume_run(
    project: Project, run: str, flags: Mapping[str, Any], confirmed: bool, one_step: bool, host: Host | None = None
) -> Run:
    options = project.overrides(**flags) | ({"steps": 1} if one_step else {})
    with project.store() as store:
        return stored.resume(store, run, _request(project, options, confirmed, host))


def retry_run(
    project: Project, run: str, flags: Mapping[str, Any], confirmed: bool, first: str | None, host: Host | None = None
) -> Run:
    with project.store() as store:
        return stored.retry(store, run, _request(project, project.overrides(**flags), confirmed, host), first)


def stop_run(project: Project, run: str, step: str | None, by: str | None = None, host: Host | None = None) -> Run:
    with project.store() as store:
        return stored.stop(store, run, host or Host(), step, by)


def carry_on(project: Project, run_id: str, host: Host | None = None) -> Run:
    """Have a run take the reply that was left for it: in this process, unless it has one."""
    with project.store() as store:
        return stored.carry_on(store, run_id, host or Host())


def _request(project: Project, options: Mapping[str, Any], confirmed: bool, host: Host | None) -> Request:
    return Request(
        options=options, confirmed=confirmed, rebuild=_current_graph, refresh=project.refreshed, host=host or Host()
    )


def _current_graph(file: str, pipeline: str) -> Graph | None:
    return compile_file(Path(file), pipeline).graph if os.path.exists(file) else None


def with_copies(project: Project, run: Run, output_dir: AnyPath | None) -> Run:
    if output_dir is not None:
        copy_outputs(project, graph_of(project, run.run_id), run, Path(output_dir))
    return run
