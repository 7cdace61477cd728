"""What a request may reach: the served files, their runs, and the files and folders beside them."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request

from pipec.api.serving import Catalogue, Served
from pipec.project import invalid, refusing, store_home
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_model.graph.typing import GraphTypes
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression
from pipec_model.values.conform import Mismatch, with_paths
from pipec_model.values.data import quoted
from pipec_model.values.types import Type
from pipec_runtime.record import local_time
from pipec_runtime.store import Store, runs
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.triggers.armed import Armed


def uploads_folder() -> Path:
    return _real(store_home()) / "uploads"


class Reach:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._store, self._uploads = _real(store_home()), uploads_folder()
        self.folders = [*catalogue.roots, self._uploads]

    def file(self, name: str) -> Served:
        for served in self.catalogue.files:
            if served.name == name:
                return served
        raise invalid(f"{quoted(name)} is not among the served files")

    def serves(self, run: StoredRun) -> bool:
        return run.file is not None and self.catalogue.graph_of(run.file, run.pipeline) is not None

    def run(self, name: str) -> StoredRun:
        """A run that may be carried on, which runs its code."""
        with Store(store_home()) as store:
            run = runs.find_run(store, name)
        if not self.serves(run):
            message = f"the run {run.id} is of a pipeline that is not served here; use the command line for it"
            raise PipecError("resume_not_allowed", message)
        return run

    def check_inputs(self, graph: Graph, inputs: dict[str, Any]) -> None:
        types = GraphTypes(graph.types)
        for name in inputs.keys() & graph.inputs.keys():
            self.check(inputs[name], types.resolve(graph.inputs[name].type), f"input `{name}`")

    def check_event(self, armed: Armed, data: Any) -> None:
        """Check the inputs that a trigger would make of an event's data. The trigger itself reports other faults."""
        variables = {"event": {"data": data, "time": local_time(time.time())}}
        for name, text in armed.trigger.arguments.items():
            with suppress(ExpressionError):
                if (expression := compile_expression(text)).reads:
                    self.check_inputs(armed.graph, {name: expression(variables)})

    def check(self, value: Any, type: Type, what: str) -> None:
        """Refuse a `File` or `Dir` that is out of reach. A value of the wrong type is left for its taker to refuse."""
        with suppress(Mismatch):
            with_paths(value, type, lambda path: self._check_path(path, what))

    def _check_path(self, written: str, what: str) -> None:
        # With no `..`, the path that is checked is the one that a step gets. The refusal hides whether it exists.
        if "\0" in written or os.pardir in Path(written).parts or not self._allows(_real(written)):
            raise invalid(
                f"{what}: {quoted(written, 500)} is out of reach. Name an upload, or a path in a served folder that"
                " has no `..` and is not hidden"
            )
        pending = [_real(written)]
        seen = set(pending)
        while pending:
            path = pending.pop()
            with refusing(f"read {path}"):
                inside = list(path.iterdir()) if path.is_dir() else []
            for entry in inside:
                target = _real(entry) if entry.is_symlink() else entry
                if not self._allows(target):
                    raise invalid(f"{what}: {quoted(written, 500)} holds {quoted(entry.name)}, which is out of reach")
                if target not in seen:
                    seen.add(target)
                    pending.append(target)

    def _allows(self, path: Path) -> bool:
        if path.is_relative_to(self._store):
            return self._uploads in path.parents
        return any(
            path.is_relative_to(folder) and not any(part.startswith(".") for part in path.relative_to(folder).parts)
            for folder in self.catalogue.roots
        )


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


async def _reach_of(request: Request) -> Reach:
    reach: Reach = request.app.state.reach
    return reach


Within = Annotated[Reach, Depends(_reach_of)]
