"""Looking into one run, a part at a time."""

from collections import Counter, defaultdict

from msgspec import Struct

from pipec.api.history import graph_of
from pipec.render.pictures.report import MARKS, nodes_of_steps
from pipec.render.pictures.svg import attribute
from pipec.render.usage import status_word
from pipec.server.access import InProject
from pipec.server.pictures import Drawing, drawing_of
from pipec.server.routing import Limit, Offset, Routes
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_model.values.data import quoted
from pipec_runtime.history import pages, queries
from pipec_runtime.history.passes import PassPage, PassQuery
from pipec_runtime.records.run import Step, StepStatus
from pipec_runtime.records.step_ids import enclosing, with_enclosing, without_passes
from pipec_runtime.store.runs import find_run, stored_graph

routes = Routes()


class Nodes(Struct):
    """How many steps have each status, by the `data-node` of the picture.

    `queued` counts the running steps whose batch job has not begun.
    """

    nodes: dict[str, dict[str, int]]
    queued: int


class NodeStep(Struct):
    step: str


@routes.add("GET /runs/{run}/graph")
def run_graph(project: InProject, run: str) -> Graph:
    return graph_of(project, run)


@routes.add("GET /runs/{run}/picture")
def run_picture(project: InProject, run: str) -> Drawing:
    return drawing_of(graph_of(project, run))


@routes.add("GET /runs/{run}/nodes")
def count_by_node(project: InProject, run: str) -> Nodes:
    with project.store() as store:
        found = find_run(store, run)
        counts, graph = pages.status_counts(store, found), stored_graph(store, found)
        queued = sum(status_word(step.status, step.job) == "queued" for step in pages.running_steps(store, found))
    by_node: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for step, node in nodes_of_steps(graph, counts).items():
        by_node[attribute(node)].update(counts[step])
    return Nodes(dict(by_node), queued)


@routes.add("GET /runs/{run}/node")
def step_of_node(project: InProject, run: str, node: str, near: str = "") -> NodeStep:
    """Of the steps of a picture's node: one that failed, or else one in the pass of `near`, or else the first."""
    with project.store() as store:
        graph, steps = stored_graph(store, find_run(store, run)), queries.outcome_of(store, run).steps
    nodes = nodes_of_steps(graph, {without_passes(step.id) for step in steps})
    wanted = {shape for shape, key in nodes.items() if attribute(key) == node}
    around = {*with_enclosing(near)}

    def rank(step: Step) -> tuple[bool, int, int]:
        shared_scopes = len(around & {*with_enclosing(enclosing(step.id))})
        return step.status != "failed", -shared_scopes, [*MARKS].index(step.status)

    if found := min((step for step in steps if without_passes(step.id) in wanted), key=rank, default=None):
        return NodeStep(found.id)
    raise PipecError("not_found", f"the run has no step of {quoted(node)}")


@routes.add("GET /runs/{run}/steps")
def list_steps(project: InProject, run: str, scope: str = "", offset: Offset = 0, limit: Limit = 200) -> pages.StepPage:
    """The steps directly in the run, in a pass such as `Each[2]`, or in a call."""
    with project.store() as store:
        return pages.steps_page(store, find_run(store, run), scope, offset, limit)


@routes.add("GET /runs/{run}/passes")
def list_passes(
    project: InProject,
    run: str,
    loop: str,
    status: StepStatus | None = None,
    search: str = "",
    near: str | None = None,
    offset: Offset = 0,
    limit: Limit = 200,
) -> PassPage:
    """`failed` also finds handled failures, `search` a key or a number, and `near` the page that holds that pass."""
    query = PassQuery(status=status, search=search, near=near, offset=offset, limit=limit)
    with project.store() as store:
        return pages.passes_page(store, find_run(store, run), loop, query)
