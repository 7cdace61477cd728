"""The one exception that pipec's users catch."""

from collections.abc import Sequence
from typing import Any


class PipecError(Exception):
    """A refusal, or an error in an expression. `code` is stable; `diagnostics` go with `graph_invalid`."""

    def __init__(self, code: str, message: str, diagnostics: Sequence[Any] = ()) -> None:
        super().__init__(code, message, diagnostics)
        self.code = code
        self.message = message
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return self.message
