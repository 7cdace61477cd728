"""The lengths of time in `timeout`, `backoff` and `sleep`, and what a task's options can read."""

from pipec_compiler import ir
from pipec_compiler.check.context import Context, Scope
from pipec_grammar import syntax
from pipec_model.graph.needs import ATTEMPT
from pipec_model.values.types import DURATION, INT, Channel


def options_scope(task: ir.Task, context: Context) -> Scope:
    """A step is admitted, and tried again, apart from its reading of state and channels."""
    scope = Scope(task, context)
    for name in ("state", "flow", "vars"):
        if name not in task.parameters:
            scope.names.pop(name, None)
    for name, port in task.parameters.items():
        if isinstance(port.type, Channel):
            del scope.names[name]
    scope.names.setdefault(ATTEMPT, INT)
    return scope


def check_duration(written: syntax.Duration, scope: Scope) -> tuple[float | None, str | None]:
    """The seconds of a plain literal, or else the expression."""
    if written.constant is not None:
        return written.constant, None
    return None, scope.text(written.value, DURATION)
