"""A graph's state variables at the start of a run."""

import shlex
from pathlib import Path
from typing import Any

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.conform import Mismatch
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.store import Store
from pipec_runtime.store.variables import home_of, stored_variables


def starting_state(store: Store, graph: Graph, types: GraphTypes, folder: Path) -> dict[str, Any]:
    state = {}
    for key, variable in graph.state.items():
        file, name = home_of(graph, folder, key)
        stored = stored_variables(store, file) if variable.persistent else {}
        try:
            state[key] = conformer_on_disk(types.resolve(variable.type))(stored.get(name, variable.initial))
        except Mismatch as mismatch:
            message = (
                f"the {'stored' if name in stored else 'initial'} value of `state.{name}` does not fit: {mismatch}"
            )
            target = shlex.join([str(file), name] if file.is_file() else ["GRAPH", key])
            advice = f"; `pipec state reset {target}` forgets it" if name in stored else ""
            raise PipecError("input_invalid", message + advice) from None
    return state
