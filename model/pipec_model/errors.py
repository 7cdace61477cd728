"""The one exception that pipec's users catch, and the ways in which a step fails."""

from collections.abc import Sequence
from typing import Any, Literal

# What `Error.code` can be, and so what `retry … on` can name.
StepErrorCode = Literal[
    "step_failed",
    "step_timeout",
    "output_missing",
    "type_mismatch",
    "limit_exceeded",
    "budget_exceeded",
    "declined",
    "channel_stalled",
    "worker_lost",
    "out_of_memory",
    "out_of_time",
    "env_failed",
]


class PipecError(Exception):
    """A refusal, or an error in an expression. `code` is stable; `diagnostics` go with `graph_invalid`."""

    def __init__(self, code: str, message: str, diagnostics: Sequence[Any] = ()) -> None:
        super().__init__(code, message, diagnostics)
        self.code = code
        self.message = message
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return self.message
