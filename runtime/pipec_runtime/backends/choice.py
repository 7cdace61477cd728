"""Which backend an attempt gets, and what carries its data."""

import os
from collections.abc import Iterable
from pathlib import Path

from pipec_model.graph.nodes import ListLoopNode, Node, StageNode, all_nodes
from pipec_runtime.backends.local import LocalBackend, needs_worker
from pipec_runtime.jobs.job import Backend
from pipec_runtime.options import ExecutorName, Options
from pipec_runtime.plan import Plan


def open_backend(plan: Plan, folder: Path, options: Options) -> Backend:
    """Call it before the run is recorded or reopened, as it may refuse. It may be closed more than once."""
    if options.executor == "dask":
        from pipec_runtime.backends.dask import open_cluster

        return open_cluster(plan, folder, options)
    if options.executor == "threads":
        return LocalBackend()
    return LocalBackend(prefers_workers=True, early_workers=_workers_needed_soon(plan, options))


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
    cores = os.cpu_count() or 1
    if working and any(isinstance(node, ListLoopNode) and node.concurrency for node in nodes):
        working = cores
    elif not any(flow.units for flow in flows) and not any(node.parallel for node in nodes):
        working = min(working, 1)
    return min(working, cores, options.jobs or cores)
