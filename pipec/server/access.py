"""What a request may reach: the served files, their runs, and the files and folders beside them."""

import os
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request

from pipec.api.inputs import prepare_inputs
from pipec.api.service import Catalogue, Served
from pipec.filesystem import invalid
from pipec.project import Project
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.data import quoted
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.files.work import UPLOADS
from pipec_runtime.store import runs
from pipec_runtime.store.runs import StoredRun

_PAGE = "web page"


class ServedProject(Confinement):
    def __init__(self, project: Project, catalogue: Catalogue) -> None:
        super().__init__(catalogue.roots, project.home)
        self.project, self.catalogue = project, catalogue

    @property
    def uploads(self) -> Path:
        """Where new uploads go."""
        with self.project.store() as store:
            return store.work_folder() / UPLOADS

    def file(self, name: str) -> Served:
        for served in self.catalogue.files:
            if served.name == name:
                return served
        raise invalid(f"{quoted(name)} is not among the served files")

    def serves(self, run: StoredRun) -> bool:
        """A run of a file that has errors counts too, since it goes on with the graph that it began with."""
        if run.file is None:
            return False
        return self.catalogue.graph_of(run.file, run.pipeline) is not None or self.problem_of(run) is not None

    def source_of(self, run: StoredRun) -> Served | None:
        """The served file that the run's pipeline was declared in."""
        file = run.file and os.path.realpath(run.file)
        return next((served for served in self.catalogue.files if os.path.realpath(served.path) == file), None)

    def problem_of(self, run: StoredRun) -> str | None:
        """What is wrong with the run's file now."""
        served = self.source_of(run)
        return f"{served.name} has errors now: {served.problem}" if served and served.problem else None

    def run(self, name: str) -> StoredRun:
        """A run that may be carried on, which runs its code."""
        with self.project.store() as store:
            run = runs.find_run(store, name)
        if message := self.refusal_of(run):
            raise PipecError("resume_not_allowed", message)
        return run

    def refusal_of(self, run: StoredRun) -> str | None:
        message = f"the run {run.id} is of a pipeline that is not served here; use the command line for it"
        return None if self.serves(run) else message

    def read_inputs(self, graph: Graph, given: dict[str, Any]) -> dict[str, Any]:
        """A request's inputs, with their sheets read, provided that every path is in reach."""
        inputs, types = prepare_inputs(self.project, graph, given, confinement=self), GraphTypes(graph.types)
        for name in inputs.keys() & graph.inputs.keys():
            self.check(inputs[name], types.resolve(graph.inputs[name].type), f"input `{name}`")
        return inputs


async def _reach_of(request: Request) -> ServedProject:
    served_project: ServedProject = request.app.state.served_project
    return served_project


async def _project_of(request: Request) -> Project:
    return (await _reach_of(request)).project


async def _sender_of(request: Request) -> str:
    """The token names no person, so the record says only which way a request came."""
    return _PAGE if request.headers.get("pipec-client") == _PAGE else "api"


Sender = Annotated[str, Depends(_sender_of)]
Within = Annotated[ServedProject, Depends(_reach_of)]
InProject = Annotated[Project, Depends(_project_of)]
