"""Runs jobs on a Dask cluster.

`backend` is the run's side, and `worker_agent` a worker's. They exchange messages through the run's `scheduler_plugin`,
and a channel's items cross by `transport`. `local_cluster` is the one that a run starts for itself.
"""

import importlib.util
from contextlib import ExitStack, closing
from pathlib import Path

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import StageNode, all_nodes
from pipec_runtime.backends.dask.local_cluster import LocalCluster
from pipec_runtime.cache.code import Code
from pipec_runtime.jobs.job import Backend
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan


def open_cluster(plan: Plan, folder: Path, options: Options) -> Backend:
    """Connect to the cluster at `options.scheduler`, or to a new one on this machine."""
    if importlib.util.find_spec("distributed") is None:
        raise PipecError("input_invalid", "the `dask` executor needs an extra: in pipec's clone, pip install '.[dask]'")
    nodes = [node for node in all_nodes(plan.graph) if isinstance(node, StageNode)]
    with ExitStack() as held:
        placements = {node.placement for node in nodes if node.placement}
        source = options.scheduler or held.enter_context(closing(LocalCluster(placements)))
        # Importing Dask is slow, so the host starts meanwhile.
        from pipec_runtime.backends.dask.backend import DaskBackend
        from pipec_runtime.backends.dask.connection import connect

        if isinstance(source, LocalCluster):
            connection = connect(source.address(), {})
        else:
            connection = connect(source, Code(str(folder)).sources(nodes))
        held.callback(connection.close)
        return DaskBackend(plan, connection, held.pop_all())
