"""Runs jobs on a Dask cluster.

`executor` is the run's side and `site` a worker's. They talk through the run's `desk` on the scheduler, and a unit's
items cross on `wires`. `host` is the cluster that a run starts for itself.
"""

import importlib.util
from contextlib import ExitStack, closing
from pathlib import Path

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph, StageNode
from pipec_runtime.executors.cluster.host import Host
from pipec_runtime.job import Executor
from pipec_runtime.options import Options
from pipec_runtime.reuse.code import Code


def open_cluster(graph: Graph, folder: Path, options: Options) -> Executor:
    """Connect to the cluster at `options.scheduler`, or to a new one on this machine."""
    if importlib.util.find_spec("distributed") is None:
        raise PipecError("input_invalid", "the `dask` executor needs an extra: pip install 'pipec[dask]'")
    nodes = [node for flow in (graph, *graph.pipelines.values()) for node in flow.nodes if isinstance(node, StageNode)]
    with ExitStack() as held:
        placements = {node.placement for node in nodes if node.placement}
        source = options.scheduler or held.enter_context(closing(Host(placements)))
        # Importing Dask is slow, so the host starts meanwhile.
        from pipec_runtime.executors.cluster.executor import ClusterExecutor
        from pipec_runtime.executors.cluster.line import open_desk

        if isinstance(source, Host):
            line = open_desk(source.address(), {})
        else:
            line = open_desk(source, Code(str(folder)).sources(nodes))
        held.callback(line.close)
        return ClusterExecutor(graph, line, held.pop_all())
