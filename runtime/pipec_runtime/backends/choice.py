"""Which backends an attempt gets, and what carries its data."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import ListLoopNode, Node, StageNode, TaskNode, all_nodes
from pipec_runtime.backends.local import LocalBackend, needs_worker
from pipec_runtime.jobs.job import Backend
from pipec_runtime.jobs.machine import usable_cores
from pipec_runtime.options import DASK, DEFAULT_PLACEMENT, LOCAL, ExecutorName, Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.row import Row

if TYPE_CHECKING:
    from pipec_runtime.backends.batch.system import BatchSystem


def check_settings(plan: Plan, folder: Path, options: Options, env_dir: Callable[[], str]) -> None:
    """Refuse a run that its placements, needs or environments would fail, and warn of placements with no effect."""
    nodes = all_nodes(plan.graph)
    if _is_plain(nodes, options) and not any(isinstance(node, TaskNode) and node.needs for node in nodes):
        return
    from pipec_runtime.backends import preflight
    from pipec_runtime.environments.folders import EnvironmentDir

    preflight.require_resources(plan, options)
    preflight.require_environments(nodes, str(folder), options, EnvironmentDir(env_dir(), options.container_engine))
    stages = (node for node in nodes if isinstance(node, StageNode))
    used = {node.placement or DEFAULT_PLACEMENT for node in stages if _is_batch(plan, options, node)}
    for name, placement in options.placements.items():
        try:
            system = _batch_system(placement.backend) if placement.backend and placement.is_batch else None
            if name in used:
                getattr(system, "check", lambda _: None)(placement.options)
        except (PipecError, ValueError) as error:
            raise PipecError("input_invalid", f"the placement `{name}` cannot be used: {error}") from None
    for warning in preflight.placement_warnings(plan, nodes, options):
        logging.getLogger("pipec").warning(warning)


def open_backend(
    plan: Plan, folder: Path, options: Options, env_dir: Callable[[], str], past: Mapping[str, Row]
) -> Backend:
    """Call it before the run is recorded or reopened, as it may refuse. It may be closed more than once."""
    nodes = all_nodes(plan.graph)
    # Whatever the settings say now, a job that an earlier process left is followed where it is.
    left = {row.live_job.backend for row in past.values() if row.live_job}
    if _is_plain(nodes, options) and not left:
        return _open(None, plan, folder, options)
    from pipec_runtime.backends.router import Router
    from pipec_runtime.environments.folders import EnvironmentDir

    name_for = partial(_backend_name, plan, options)
    names = {None, *left, *(name_for(node) for node in nodes if isinstance(node, StageNode))}
    with ExitStack() as on_failure:
        backends = {name: on_failure.enter_context(closing(_open(name, plan, folder, options))) for name in names}
        on_failure.pop_all()
    return Router(backends, name_for, EnvironmentDir(env_dir(), options.container_engine), str(folder), options)


def _is_plain(nodes: list[Node], options: Options) -> bool:
    return not (options.placements or any(isinstance(node, StageNode) and node.env for node in nodes))


def _is_batch(plan: Plan, options: Options, node: StageNode) -> bool:
    return _backend_name(plan, options, node) not in (None, LOCAL, DASK)


def _backend_name(plan: Plan, options: Options, node: StageNode) -> str | None:
    """None stands for the run's `executor`."""
    name = options.backend_of(node, plan.binding(node).has_channels)
    return None if name == (DASK if options.executor == DASK else LOCAL) else name


def _open(name: str | None, plan: Plan, folder: Path, options: Options) -> Backend:
    if (name or options.executor) == DASK:
        from pipec_runtime.backends.dask import open_cluster

        return open_cluster(plan, folder, options)
    if name not in (None, LOCAL):
        from pipec_runtime.backends.batch.backend import BatchBackend

        return BatchBackend(str(name), _batch_system(str(name)), options)
    if options.executor == "processes":
        return LocalBackend(prefers_workers=True, early_workers=_workers_needed_soon(plan, options))
    return LocalBackend()


def _batch_system(name: str) -> "BatchSystem":
    from pipec_runtime.backends.batch.registry import load_system

    return load_system(name)


def transport(executor: ExecutorName, has_secrets: bool, is_channel: bool, ends: Iterable[tuple[Node, bool]]) -> str:
    """What carries data between two nodes, each given with whether a call around it has a timeout.

    All data passes through the run's process, so this names how it reaches the end that works elsewhere, if one does.
    """
    stages = [(node, timed) for node, timed in ends if isinstance(node, StageNode)]
    if executor == "dask":
        return "memory" if not stages else "dask.Queue" if is_channel else "socket"
    in_worker = any(needs_worker(node, timed, has_secrets, executor == "processes") for node, timed in stages)
    return "socket" if in_worker else "memory"


def _workers_needed_soon(plan: Plan, options: Options) -> int:
    flows, nodes = [plan.graph, *plan.graph.pipelines.values()], all_nodes(plan.graph)
    working = sum(isinstance(node, StageNode) and needs_worker(node, False, False, True) for node in nodes)
    cores = usable_cores()
    if working and any(isinstance(node, ListLoopNode) and node.concurrency for node in nodes):
        working = cores
    elif not any(flow.units for flow in flows) and not any(node.parallel for node in nodes):
        working = min(working, 1)
    return min(working, cores, options.jobs or cores)
