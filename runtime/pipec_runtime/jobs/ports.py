"""Giving a pipeline's or node's input ports their values."""

from collections.abc import Callable, Mapping
from typing import Any

from pipec_model.errors import StepErrorCode
from pipec_model.graph.nodes import Port
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.cel.evaluate import compile_expression
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import Nullable
from pipec_runtime.files.values import MissingCompanion, conformer_on_disk
from pipec_runtime.jobs.job import StepError

FlowFacts = Callable[[], Mapping[str, Any]]


class TypedPort:
    """A port with its type resolved. `label` is how messages call it."""

    def __init__(
        self, name: str, port: Port, types: GraphTypes, label: str = "input", constants: Mapping[str, Any] | None = None
    ) -> None:
        self.name = name
        self.port = port
        self.type = types.resolve(port.type)
        self.optional = isinstance(self.type, Nullable)
        self.has_default = port.has_default
        self._label = label
        self._constants = constants or {}

    def check(self, value: Any, label: str = "", *, unchanging: bool = False) -> Any:
        try:
            return conformer_on_disk(self.type, unchanging=unchanging)(value)
        except Mismatch as mismatch:
            code: StepErrorCode = "output_missing" if isinstance(mismatch, MissingCompanion) else "type_mismatch"
            raise StepError(code, f"{label or f'{self._label} `{self.name}`'}: {mismatch}") from None

    def when_unconnected(self, flow: FlowFacts) -> Any:
        if self.port.default_expression is not None:
            return self.check(compile_expression(self.port.default_expression)({**self._constants, "flow": flow()}))
        return self.check(self.port.default) if self.has_default else None
