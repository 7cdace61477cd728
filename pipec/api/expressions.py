"""Evaluating an expression on its own."""

from collections.abc import Mapping
from typing import Any

from pipec_model.values.cel.evaluate import compile_expression


def evaluate(expression: str, variables: Mapping[str, Any] | None = None) -> Any:
    """The value of a CEL expression over `variables`, which hold JSON data.

    Raises `PipecError` with the code `expression_failed` if it does not parse or has no value.
    """
    return compile_expression(expression)(variables or {})
