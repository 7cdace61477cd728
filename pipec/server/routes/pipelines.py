"""The served pipelines, and their triggers."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from pipec.api import triggers
from pipec.api.diagnostics import Diagnostic
from pipec.api.service import Served
from pipec.project import Project
from pipec.server.access import InProject, Within
from pipec.server.pictures import Drawing, drawing_of
from pipec.server.routing import BY, Body, Routes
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
    triggers: list[triggers.Listed]
    pipelines: list[Pipeline]


class ServedFiles(Struct):
    files: list[ServedFile]


class Switch(Body):
    file: str
    on: bool


class Fire(Body):
    """`line` chooses among several triggers of the pipeline."""

    file: str
    pipeline: str
    data: Any = None
    line: int | None = None


class Message(Body):
    name: str
    data: Any = None


class Firings(Struct):
    firings: list[triggers.Firing]


@routes.add("GET /pipelines")
def list_pipelines(project: InProject, reach: Within) -> ServedFiles:
    return ServedFiles([_described(project, served) for served in reach.catalogue.files])


@routes.add("GET /pipelines/{name}/graph")
def pipeline_graph(reach: Within, name: str, file: str | None = None) -> Graph:
    return reach.catalogue.find(name, file).graph_in(Path())


@routes.add("GET /pipelines/{name}/picture")
def pipeline_picture(reach: Within, name: str, file: str | None = None) -> Drawing:
    return drawing_of(reach.catalogue.find(name, file).graph)


@routes.add("PUT /triggers")
def switch_triggers(project: InProject, reach: Within, body: Switch) -> triggers.Switched:
    return triggers.switch_triggers(project, reach.file(body.file), body.on)


@routes.add("POST /fire")
def fire_trigger(project: InProject, reach: Within, body: Fire) -> Firings:
    served = reach.file(body.file)
    return Firings(
        triggers.fire(project, served, body.pipeline, body.data, BY, line=body.line, within=reach.catalogue.roots)
    )


@routes.add("POST /messages")
def send_message(project: InProject, reach: Within, body: Message) -> Firings:
    return Firings(triggers.send_message(project, body.name, body.data, BY, within=reach.catalogue.roots))


def _described(project: Project, served: Served) -> ServedFile:
    listed = triggers.list_triggers(project, served)
    graphs = [compiled.graph for compiled in served.pipelines.values()]
    pipelines = [Pipeline(each.name, each.doc, each.inputs, each.outputs, each.types) for each in graphs]
    return ServedFile(
        served.name, served.stale, served.problem, served.diagnostics, listed.on, listed.triggers, pipelines
    )
