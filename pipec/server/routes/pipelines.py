"""The served files and their pipelines."""

import os
from pathlib import Path

from msgspec import Struct

from pipec.api.diagnostics import Diagnostic
from pipec.api.service import Served
from pipec.api.triggers import Listed, list_triggers
from pipec.server.access import ServedProject, Within
from pipec.server.forms import NamedTypes
from pipec.server.pictures import Drawing, drawing_of
from pipec.server.routing import Routes
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph, Port, all_nodes
from pipec_runtime.history.queries import summary_of
from pipec_runtime.history.run_search import latest_runs
from pipec_runtime.jobs.secrets import require_secrets
from pipec_runtime.records.run import RunSummary
from pipec_runtime.store.runs import StoredRun

LAST_RUNS_SHOWN = 12

routes = Routes()


class Pipeline(Struct):
    """`problem` says why no run of it can start now."""

    name: str
    doc: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    types: NamedTypes
    last_runs: list[RunSummary]
    problem: str | None


class ServedFile(Struct):
    """`diagnostics` and `problem` are about the file as it is now. If it is `stale`, the rest is from before."""

    file: str
    stale: bool
    problem: str | None
    diagnostics: list[Diagnostic]
    triggers_on: bool
    triggers: list[Listed]
    pipelines: list[Pipeline]


class ServedFiles(Struct):
    files: list[ServedFile]


@routes.add("GET /pipelines")
def list_pipelines(served_project: Within) -> ServedFiles:
    with served_project.project.store() as store:
        latest = latest_runs(store, LAST_RUNS_SHOWN)
    return ServedFiles([_described(served_project, served, latest) for served in served_project.catalogue.files])


@routes.add("GET /pipelines/{name}/graph")
def pipeline_graph(served_project: Within, name: str, file: str | None = None) -> Graph:
    return served_project.catalogue.find(name, file).graph_in(Path())


@routes.add("GET /pipelines/{name}/picture")
def pipeline_picture(served_project: Within, name: str, file: str | None = None) -> Drawing:
    return drawing_of(served_project.catalogue.find(name, file).graph)


def _described(
    served_project: ServedProject, served: Served, latest: dict[tuple[str, str], list[StoredRun]]
) -> ServedFile:
    listed = list_triggers(served_project.project, served, served_project)
    file = os.path.realpath(served.path)
    pipelines = [_pipeline(each.graph, latest.get((file, name), [])) for name, each in served.pipelines.items()]
    return ServedFile(
        served.name, served.stale, served.problem, served.diagnostics, listed.on, listed.triggers, pipelines
    )


def _pipeline(graph: Graph, last_runs: list[StoredRun]) -> Pipeline:
    problem = None
    try:
        require_secrets(all_nodes(graph))
    except PipecError as refusal:
        problem = refusal.message
    runs = [RunSummary(**summary_of(run)) for run in last_runs]
    return Pipeline(graph.name, graph.doc, graph.inputs, graph.outputs, {**graph.types}, runs, problem)
