"""A validated graph, indexed so that an event costs only its own edges.

A `Plan` gives each pipeline as a `Block` of `PlanNode`s, which `indexing` builds at first use. For `use A -> B`, B has
a `Join` with one `Inlet`, whose `Source` says where to find the value of A, and A lists B among its successors.
"""

from collections import defaultdict
from os import urandom
from typing import Any

from pipec_model.graph import nodes as graph
from pipec_model.graph.type_names import GraphTypes
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.jobs.binding import Binding, binding_of
from pipec_runtime.jobs.secrets import secret_names
from pipec_runtime.plan.blocks import Argument, Block, Inlet, Join, PlanNode, Source, constants_read
from pipec_runtime.plan.indexing import indexed

__all__ = ["Argument", "Block", "Inlet", "Join", "Plan", "PlanNode", "Source"]


class Plan:
    def __init__(self, process: graph.Graph) -> None:
        self.graph = process
        self.secrets = secret_names(graph.all_nodes(process))
        self.identity = urandom(8).hex()
        self.types = GraphTypes(process.types)
        self._bindings: dict[int, Binding] = {}
        self._blocks: dict[str | None, Block] = {}
        self._state_types: dict[str, dict[str, str]] = defaultdict(dict)
        for key, variable in process.state.items():
            module, _, name = key.rpartition(":")
            self._state_types[module][name] = variable.type
        self._constants: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, constant in process.constants.items():
            module, _, name = key.rpartition(":")
            self._constants[module][name] = conformer_on_disk(self.types.resolve(constant.type))(constant.value)

    def block(self, pipeline: str | None = None) -> Block:
        """The block of a called pipeline, or of the graph itself."""
        if pipeline not in self._blocks:
            flow = self.graph if pipeline is None else self.graph.pipelines[pipeline]
            self._blocks[pipeline] = indexed(flow, self.types, self.binding, self.constants)
        return self._blocks[pipeline]

    def binding(self, node: graph.TaskNode) -> Binding:
        if id(node) not in self._bindings:
            self._bindings[id(node)] = binding_of(node, self.types, self.state_types(node.module))
        return self._bindings[id(node)]

    def constants(self, module: str) -> dict[str, Any]:
        return self._constants[module]

    def constants_read(self, node: graph.TaskNode) -> dict[str, Any]:
        return constants_read(node, self.binding(node).names, self.constants(node.module))

    def state_types(self, module: str) -> dict[str, str]:
        return self._state_types[module]
