"""Reading and changing the persistent variables of a source or a graph."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from pipec.api.compile import AnyPath, checked_workspace, compile_file
from pipec.api.inputs import read_texts
from pipec.filesystem import Loader, invalid, is_graph_file, refusing_faults
from pipec.project import Project
from pipec_compiler import ir
from pipec_compiler.workspace import Workspace
from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import all_nodes, state_key
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import JSON, UNKNOWN, Type, parts
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.inputs.sheets import Warn
from pipec_runtime.inputs.values import InputReader, log_warning
from pipec_runtime.jobs.secrets import refuse_secrets, secret_names
from pipec_runtime.store import Store
from pipec_runtime.store.variables import home_of, reset_variable, set_variable, stored_variables


class Variable(Struct):
    """`problem` says why an `unfit` value does not fit. An `undeclared` one has no type."""

    name: str
    type: str | None
    value: Any
    status: Literal["initial", "stored", "unfit", "undeclared"]
    problem: str | None = None


@refusing_faults()
def get_state(path: AnyPath, name: str) -> Any:
    """The value of a persistent or shared variable of a source or a graph, as JSON data.

    It is the initial value until one is stored. A refusal raises `PipecError`.
    """
    (variable,) = list_state(Project.at(), Path(path), name)
    if variable.problem:
        raise invalid(f"the stored value of `state.{name}` no longer fits `{variable.type}`: {variable.problem}")
    return variable.value


@refusing_faults()
def set_state(path: AnyPath, name: str, value: Any) -> None:
    """Store a value of a persistent or shared variable. It is read as an input of `run` is.

    A refusal raises `PipecError`.
    """
    write_state(Project.at(), Path(path), name, lambda type: _read(value, type, name, log_warning))


def list_state(project: Project, path: Path, name: str | None = None) -> list[Variable]:
    """The declared variables in their written order, then the stored values that nothing declares."""
    with project.store() as store:
        return [slot.variable() for slot in _chosen(path, _slots(store, path), name)]


def describe_state(project: Project, path: Path) -> tuple[list[Variable], list[Type], str | None]:
    """The variables, their types, and what is wrong with the file. Those of a file with errors are as far as known."""
    problem = None
    with project.store() as store:
        try:
            slots = _slots(store, path)
        except PipecError as refusal:
            problem, declared = refusal.message, []
            with suppress(OSError):
                declared = [] if is_graph_file(path) else _declared_in(Workspace(Loader()), path)
            known = [slot for slot in declared if UNKNOWN not in parts(slot.type or JSON)]
            slots = _with_stored(store, known, {"": path})
    types = [slot.type for slot in slots.values() if slot.type]
    return [slot.variable() for slot in slots.values()], types, problem


def set_from_texts(project: Project, path: Path, name: str, texts: Sequence[str], warn: Warn) -> Variable:
    return write_state(project, path, name, lambda type: _read(read_texts(texts, type), type, name, warn))


def write_state(project: Project, path: Path, name: str, value_of: Callable[[Type], Any]) -> Variable:
    """`value_of` gives a value of the variable's type, or raises `Mismatch`."""
    with project.store() as store:
        (slot,) = _chosen(path, _slots(store, path), name)
        if slot.type is None:
            raise invalid(f"{path} no longer declares `{name}` as persistent, so it can only be reset")
        try:
            slot.value, slot.is_stored = value_of(slot.type), True
        except Mismatch as mismatch:
            raise invalid(f"`state.{name}`: {mismatch}") from None
        refuse_secrets(slot.secrets, slot.value, f"`state.{name}`")
        set_variable(store, *slot.home, slot.value)
        return slot.variable()


def reset_state(project: Project, path: Path, name: str | None = None) -> list[str]:
    """Forget one stored value or all of them, and give the names of those that there were."""
    with project.store() as store:
        stored = [slot for slot in _chosen(path, _slots(store, path), name) if slot.is_stored]
        if stored:
            with store.transaction():
                for slot in stored:
                    reset_variable(store, *slot.home)
        return [slot.key for slot in stored]


def _read(value: Any, type: Type, name: str, warn: Warn) -> Any:
    return conformer_on_disk(type)(InputReader(warn).read(value, type, f"`state.{name}`"))


class _Slot(Struct):
    key: str
    home: tuple[Path, str]
    type: Type | None = None
    value: Any = None
    secrets: Sequence[str] = ()
    is_stored: bool = False

    def variable(self) -> Variable:
        if self.type is None:
            return Variable(self.key, None, self.value, "undeclared")
        if not self.is_stored:
            return Variable(self.key, str(self.type), self.value, "initial")
        try:
            return Variable(self.key, str(self.type), conformer_on_disk(self.type)(self.value), "stored")
        except Mismatch as mismatch:
            return Variable(self.key, str(self.type), self.value, "unfit", str(mismatch))


def _slots(store: Store, path: Path) -> dict[str, _Slot]:
    if is_graph_file(path):
        return _with_stored(store, *_of_graph(path))
    return _with_stored(store, _declared_in(checked_workspace(path)[0], path), {"": path})


def _with_stored(store: Store, declared: list[_Slot], files: dict[str, Path]) -> dict[str, _Slot]:
    slots = {slot.key: slot for slot in declared}
    for module, file in files.items():
        for name, value in stored_variables(store, file).items():
            key = state_key(module, name)
            slot = slots.setdefault(key, _Slot(key, (file, name)))
            slot.value, slot.is_stored = value, True
    return slots


def _declared_in(workspace: Workspace, path: Path) -> list[_Slot]:
    module = workspace.module(path)
    secrets = [name for task in module.names.values() if isinstance(task, ir.Task) for name in task.secrets]
    kept = {name: each for name, each in module.state.items() if each.persistent}
    return [_Slot(name, (path, name), each.type, each.initial, secrets) for name, each in kept.items()]


def _of_graph(path: Path) -> tuple[list[_Slot], dict[str, Path]]:
    """The graph's variables, and the file of each module that they come from."""
    compiled = compile_file(path)
    graph, types = compiled.graph, GraphTypes(compiled.graph.types)
    secrets = secret_names(all_nodes(graph))
    slots = [
        _Slot(key, home_of(graph, compiled.folder, key), types.resolve(each.type), each.initial, secrets)
        for key, each in graph.state.items()
        if each.persistent
    ]
    return slots, {key.rpartition(":")[0]: home_of(graph, compiled.folder, key)[0] for key in ("", *graph.state)}


def _chosen(path: Path, slots: dict[str, _Slot], name: str | None) -> list[_Slot]:
    if name is None:
        return list(slots.values())
    if name not in slots:
        nearest = nearest_name(name, slots)
        advice = f"did you mean `{nearest}`?" if nearest else f"it has {listed(slots) or 'none'}"
        raise invalid(f"{path} has no persistent variable `{name}`; {advice}")
    return [slots[name]]
