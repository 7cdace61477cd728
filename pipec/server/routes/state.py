"""The persistent variables of the served files."""

import os
from pathlib import Path
from typing import Any

from msgspec import Struct

from pipec.api import state
from pipec.server.access import InProject, ServedProject, Within
from pipec.server.forms import NamedTypes, named_types
from pipec.server.routing import Body, Routes
from pipec_model.values.types import Type
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.store.variables import home_of

routes = Routes()


class Assignment(Body):
    file: str
    name: str
    value: Any


class FileState(Struct):
    """`problem` says what is wrong with the file, whose variables then cannot be changed."""

    file: str
    variables: list[state.Variable]
    problem: str | None
    types: NamedTypes


class State(Struct):
    files: list[FileState]


class Reset(Struct):
    reset: list[str]


@routes.add("GET /state")
def list_state(project: InProject, served_project: Within) -> State:
    """Of each served file, and of each other file whose variables a served pipeline imports."""
    files = []
    for name, path in _state_files(served_project).items():
        variables, types, problem = state.describe_state(project, path)
        files.append(FileState(name, variables, problem, named_types(types)))
    return State(files)


@routes.add("PUT /state")
def set_state(project: InProject, served_project: Within, body: Assignment) -> state.Variable:
    def checked(type: Type) -> Any:
        served_project.check(body.value, type, f"`state.{body.name}`")
        return conformer_on_disk(type)(body.value)

    return state.write_state(project, _path_of(served_project, body.file), body.name, checked)


@routes.add("DELETE /state")
def reset_state(project: InProject, served_project: Within, file: str, name: str | None = None) -> Reset:
    """Forget one stored value, or all of a file's."""
    return Reset(state.reset_state(project, _path_of(served_project, file), name))


def _path_of(served_project: ServedProject, file: str) -> Path:
    return _state_files(served_project).get(file) or served_project.file(file).path


def _state_files(served_project: ServedProject) -> dict[str, Path]:
    """By the name that requests give."""
    served = served_project.catalogue.files
    graphs = [(each.graph, each.folder) for file in served for each in file.pipelines.values()]
    graphs += [(each.graph, each.folder) for file in served for each in file.served_trigger]
    homes = {
        home_of(graph, folder, key)[0].resolve()
        for graph, folder in graphs
        for key, variable in graph.state.items()
        if variable.persistent
    }
    others = sorted(homes - {each.path.resolve() for each in served})
    # A graph that is served lists the variables of the sources that it was built from.
    sources = {os.path.relpath(path): path for path in others if path.suffix == ".pipe" and path.is_file()}
    return {each.name: each.path for each in served} | sources
