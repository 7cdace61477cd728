"""A trigger with all that it needs to start a run, and the inputs that an event gives it."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_model.graph.triggers import Trigger
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression
from pipec_model.values.conform import Mismatch, conformer
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.records.run import local_time
from pipec_runtime.store.events import Event


class Armed(Struct, kw_only=True):
    """`file` declares the trigger, as the user names it, and `source` the pipeline. `initial` is a watched value's."""

    trigger: Trigger
    file: Path
    graph: Graph
    folder: Path
    source: Path | None
    initial: Any = None

    def __str__(self) -> str:
        return f"{self.file}: {self.trigger.name}"

    def inputs(self, event: Event, store_home: Path) -> dict[str, Any]:
        """Raises `PipecError` if the event's data does not suit the pipeline."""
        types, inputs = GraphTypes(self.graph.types), {}
        variables = {"event": {"data": event.data, "time": local_time(event.time)}}
        for name, text in self.trigger.arguments.items():
            type, expression = types.resolve(self.graph.inputs[name].type), compile_expression(text)
            try:
                value = expression(variables)
                if event.within is not None and expression.reads:
                    Confinement(event.within, store_home).check(value, type, f"input `{name}`")
                inputs[name] = conformer(type)(value)
            except (ExpressionError, Mismatch) as error:
                raise PipecError("input_invalid", f"input `{name}`: {error}") from None
        return inputs
