"""Runs jobs on a Dask cluster.

`executor` is the run's side and `site` a worker's. They talk through the run's `desk` on the scheduler, and a unit's
items cross on `wires`. `host` is the cluster that a run starts for itself.
"""

import importlib.util
from contextlib import ExitStack, closing
from pathlib import Path

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import StageNode, all_nodes
from pipec_runtime.backends.dask.local_cluster import Host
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
        source = options.scheduler or held.enter_context(closing(Host(placements)))
        # Importing Dask is slow, so the host starts meanwhile.
        from pipec_runtime.backends.dask.connection import open_desk
        from pipec_runtime.backends.dask.executor import DaskBackend

        if isinstance(source, Host):
            line = open_desk(source.address(), {})
        else:
            line = open_desk(source, Code(str(folder)).sources(nodes))
        held.callback(line.close)
        return DaskBackend(plan, line, held.pop_all())
