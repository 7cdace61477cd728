"""The persistent variables of the served files."""

from typing import Any

from msgspec import Struct

from pipec.api import state
from pipec.server.access import InProject, Within
from pipec.server.routing import Body, Routes
from pipec_model.errors import PipecError
from pipec_model.values.conform import conformer
from pipec_model.values.types import Type

routes = Routes()


class Assignment(Body):
    file: str
    name: str
    value: Any


class FileState(Struct):
    """`problem` says why the variables cannot be listed."""

    file: str
    variables: list[state.Variable]
    problem: str | None = None


class State(Struct):
    files: list[FileState]


class Reset(Struct):
    reset: list[str]


@routes.add("GET /state")
def list_state(project: InProject, reach: Within) -> State:
    files = []
    for served in reach.catalogue.files:
        try:
            files.append(FileState(served.name, state.list_state(project, served.path)))
        except PipecError as refusal:
            files.append(FileState(served.name, [], refusal.message))
    return State(files)


@routes.add("PUT /state")
def set_state(project: InProject, reach: Within, body: Assignment) -> state.Variable:
    def checked(type: Type) -> Any:
        reach.check(body.value, type, f"`state.{body.name}`")
        return conformer(type)(body.value)

    return state.write_state(project, reach.file(body.file).path, body.name, checked)


@routes.add("DELETE /state")
def reset_state(project: InProject, reach: Within, file: str, name: str | None = None) -> Reset:
    """Forget one stored value, or all of a file's."""
    return Reset(state.reset_state(project, reach.file(file).path, name))
