"""Carrying a stored run on, or stopping it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from pipec.api.compiling import AnyPath, compile_file
from pipec.api.outputs import copy_outputs
from pipec.api.running import run_options
from pipec.filesystem import refusing_faults, store_home
from pipec_model.graph.nodes import Graph
from pipec_runtime.driver.attempt import Host
from pipec_runtime.history import queries
from pipec_runtime.options import ExecutorName
from pipec_runtime.records.run import Run
from pipec_runtime.runs import resume as resuming
from pipec_runtime.runs.resume import Request
from pipec_runtime.store import Store, runs


class RunOptions(TypedDict, total=False):
    """As for `run`."""

    jobs: int
    keep_going: bool
    no_cache: bool
    max_items: int
    max_iterations: int
    max_nodes: int
    budget: str
    sync: Literal["normal", "full"]
    executor: ExecutorName
    scheduler: str


@refusing_faults()
def resume(
    run: str,
    *,
    step: bool = False,
    confirm_non_idempotent: bool = False,
    output_dir: AnyPath | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Continue an interrupted, cancelled or waiting run, named by its id or `"last"`.

    With `step`, one step runs and the run is left `waiting`. A step that was cut off midway is repeated only if it is
    idempotent, or with `confirm_non_idempotent`. `options` are those of `run`, and each replaces the run's own.
    A refusal raises `PipecError`.
    """
    return with_copies(resume_run(run, request_for(options, confirm_non_idempotent, one_step=step)), output_dir)


@refusing_faults()
def retry(
    run: str,
    *,
    from_step: str | None = None,
    confirm_non_idempotent: bool = False,
    output_dir: AnyPath | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Repeat the unhandled failures of a failed run. The rest is as for `resume`.

    `from_step` redoes that step and all downstream of it, in any run that has ended.
    """
    return with_copies(retry_run(run, request_for(options, confirm_non_idempotent), from_step), output_dir)


@refusing_faults()
def stop(run: str, *, step: str | None = None) -> Run:
    """Stop a run, or only that step, loop or call of it, and let its `always` tasks run.

    A live run is given ten seconds, after which it is returned as it stands. A refusal raises `PipecError`.
    """
    return stop_run(run, step)


def request_for(
    given: Mapping[str, Any], confirmed: bool, *, one_step: bool = False, host: Host | None = None
) -> Request:
    """Only the options that were given count: the run already has the settings that it started with."""
    if unknown := given.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    checked = run_options(**given)
    options = {name: getattr(checked, name) for name, value in given.items() if value is not None}
    if "scheduler" in options:
        options["executor"] = checked.executor
    if one_step:
        options["steps"] = 1
    return Request(options=options, confirmed=confirmed, rebuild=_current_graph, host=host or Host())


def resume_run(run: str, request: Request) -> Run:
    with Store(store_home()) as store:
        return resuming.resume(store, run, request)


def retry_run(run: str, request: Request, first: str | None) -> Run:
    with Store(store_home()) as store:
        return resuming.retry(store, run, request, first)


def stop_run(run: str, step: str | None, by: str | None = None, host: Host | None = None) -> Run:
    with Store(store_home()) as store:
        return resuming.stop(store, run, host or Host(), step, by)


def carry_on(run_id: str, host: Host | None = None) -> Run:
    """Have a run take the reply that was left for it: in this process, unless it has one."""
    with Store(store_home()) as store:
        return resuming.carry_on(store, run_id, host or Host())


def id_and_graph(run: str) -> tuple[str, Graph]:
    """`last` may name another run a moment later, so a command looks it up once."""
    with Store(store_home()) as store:
        run_id = runs.find_run(store, run).id
        return run_id, queries.graph_of(store, run_id)[0]


def _current_graph(file: str, pipeline: str) -> Graph | None:
    return compile_file(Path(file), pipeline).graph if os.path.exists(file) else None


def with_copies(run: Run, output_dir: AnyPath | None) -> Run:
    if output_dir is not None:
        copy_outputs(id_and_graph(run.run_id)[1], run, Path(output_dir))
    return run
