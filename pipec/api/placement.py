"""The placement plan of a graph, for the executor that would run it."""

from functools import partial

from pipec.project import Project
from pipec_compiler.lower.placement import PlacementPlan, placement_plan
from pipec_model.graph.nodes import Graph, all_nodes
from pipec_runtime.backends.choice import transport
from pipec_runtime.jobs.secrets import secret_names


def plan_for(project: Project, graph: Graph, executor: str | None) -> PlacementPlan:
    """With no `executor`, the project's settings choose it."""
    options = project.options(executor=executor)
    return placement_plan(graph, partial(transport, options.executor, bool(secret_names(all_nodes(graph)))))
