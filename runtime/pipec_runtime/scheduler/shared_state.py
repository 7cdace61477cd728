"""The `shared state` of a run: each step reads the stored value once, and its row records what it read.

The driver brings the stored values up to date at the start of each transaction in which it hands over events. So what
the scheduler reads and sets while it handles them is one atomic change, though it never touches the store itself.
"""

from typing import Any

from pipec_model.graph.nodes import Graph, TaskNode, state_key
from pipec_runtime.records.row import Row


class SharedState:
    def __init__(self, graph: Graph, at_start: dict[str, Any]) -> None:
        self.stored = {key: at_start[key] for key, variable in graph.state.items() if variable.shared}

    def is_set_by(self, node: object) -> bool:
        if not (self.stored and isinstance(node, TaskNode)):
            return False
        return any(state_key(node.module, name) in self.stored for name in node.sets)

    def read(self, key: str, row: Row | None) -> Any:
        """A pipeline's outputs have no row. They are recorded in the same commit, as its result."""
        if row is None:
            return self.stored[key]
        row.shared_read = {key: self.stored[key]} | (row.shared_read or {})
        return row.shared_read[key]

    def write(self, sets: dict[str, Any]) -> None:
        self.stored.update((key, value) for key, value in sets.items() if key in self.stored)
