"""Which executor an attempt gets."""

from pathlib import Path

from pipec_model.graph.nodes import Graph
from pipec_runtime.executors.local import LocalExecutor
from pipec_runtime.job import Executor
from pipec_runtime.options import Options


def open_executor(graph: Graph, folder: Path, options: Options) -> Executor:
    """Call it before the run is recorded or reopened, as it may refuse. The executor may be closed more than once."""
    if options.executor == "dask":
        from pipec_runtime.executors.cluster import open_cluster

        return open_cluster(graph, folder, options)
    return LocalExecutor()
