"""The served files and their pipelines."""

from pathlib import Path

from msgspec import Struct

from pipec.api.diagnostics import Diagnostic
from pipec.api.service import Served
from pipec.api.triggers import Listed, list_triggers
from pipec.server.access import Reach, Within
from pipec.server.pictures import Drawing, drawing_of
from pipec.server.routing import Routes
from pipec_model.graph.nodes import Graph, Port

routes = Routes()


class Pipeline(Struct):
    name: str
    doc: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    types: dict[str, dict[str, Port]]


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
def list_pipelines(reach: Within) -> ServedFiles:
    return ServedFiles([_described(reach, served) for served in reach.catalogue.files])


@routes.add("GET /pipelines/{name}/graph")
def pipeline_graph(reach: Within, name: str, file: str | None = None) -> Graph:
    return reach.catalogue.find(name, file).graph_in(Path())


@routes.add("GET /pipelines/{name}/picture")
def pipeline_picture(reach: Within, name: str, file: str | None = None) -> Drawing:
    return drawing_of(reach.catalogue.find(name, file).graph)


def _described(reach: Reach, served: Served) -> ServedFile:
    listed = list_triggers(reach.project, served, reach)
    graphs = [compiled.graph for compiled in served.pipelines.values()]
    pipelines = [Pipeline(each.name, each.doc, each.inputs, each.outputs, each.types) for each in graphs]
    return ServedFile(
        served.name, served.stale, served.problem, served.diagnostics, listed.on, listed.triggers, pipelines
    )
