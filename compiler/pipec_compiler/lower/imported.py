"""The pipelines of a graph that a source imports. They are lowered already, and only need the new graph's names."""

import os
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import fields, replace

from pipec_compiler import ir
from pipec_compiler.lower.names import GraphNames
from pipec_grammar.parser.parse import parse_type
from pipec_grammar.source import Source
from pipec_model.graph import nodes
from pipec_model.values.types import resolve_type

_Flow = TypeVar("_Flow", bound=nodes.Flow)


class ImportedGraph:
    """`owners` says which module each file's state and constants belong to, among all that are lowered together."""

    def __init__(self, module: ir.Module, names: GraphNames, owners: dict[Path, ir.Module]) -> None:
        assert module.graph
        self._module, self.graph, self._names = module, module.graph, names
        self._owners = owners
        self._types: dict[str, str] = {}

    def flow(self, pipeline: ir.Pipeline) -> nodes.Flow:
        written = self.graph if pipeline is self._module.root else self.graph.pipelines[pipeline.name]
        flow: nodes.Flow = self._moved(nodes.Flow(**{x.name: getattr(written, x.name) for x in fields(nodes.Flow)}))
        return located(flow, pipeline, self._names)

    def entries(self, table: dict[str, Any]) -> dict[str, Any]:
        """The graph's `state` or `constants`."""
        keys = (key.rpartition(":") for key in table)
        return {
            nodes.state_key(self._module_name(module), name): replace(entry, type=self._type(entry.type))
            for (module, _, name), entry in zip(keys, table.values(), strict=True)
        }

    def _moved(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._moved(each) for each in value]
        if isinstance(value, dict):
            return {key: self._moved(each) for key, each in value.items()}
        if not isinstance(value, nodes.Part):
            return value
        part: Any = replace(value, **{x: self._moved(getattr(value, x)) for x in value.__struct_fields__})
        if isinstance(part, nodes.Position):
            part.file = self._names.module(self._path(part.file)) or part.file
        elif isinstance(part, nodes.Port):
            part.type = self._type(part.type)
        elif isinstance(part, nodes.Arguments):
            part.types = {name: self._type(type) for name, type in part.types.items()}
        elif isinstance(part, nodes.Flow | nodes.BaseNode):
            part.module = self._module_name(part.module)
        if isinstance(part, nodes.TaskNode) and isinstance(part.result, str):
            part.result = self._type(part.result)
        if isinstance(part, nodes.CallNode):
            part.pipeline = self._names.callee(self._module.callees[part.pipeline])
        return part

    def _path(self, module: str) -> Path:
        graph = self.graph
        return Path(os.path.normpath(self._module.file.parent / graph.folder / (module or graph.file or graph.name)))

    def _module_name(self, module: str) -> str:
        """The file that its state is stored under, so that it shares persistent variables with the graph's own runs.

        If a source or another graph has that name here, the graph may be of an older text of it, and gets its own.
        """
        path = self._path(module)
        while self._owners.setdefault(path, self._module) is not self._module:
            path = path.with_name(f"{self._module.file.name}.{path.name}")
        return self._names.module(path)

    def _type(self, text: str) -> str:
        if text not in self._types:
            found = resolve_type(parse_type(Source("type", text)), self._module.types, lambda _: None, channel=True)
            self._types[text] = self._names.type(found)
        return self._types[text]


def located(flow: _Flow, pipeline: ir.Pipeline, names: GraphNames) -> _Flow:
    """The flow with each task declared at its place in the graph's file, which is how a mock finds it."""
    members = pipeline.members
    placed = [replace(x, source=names.position(members[x.id])) if x.id in members else x for x in flow.nodes]
    return replace(flow, nodes=placed)
