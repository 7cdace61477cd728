"""Check, build and run `.pipe` pipelines. Only the names exported here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Delivery",
    "Diagnostic",
    "Error",
    "Firing",
    "PipecError",
    "Run",
    "RunSummary",
    "Step",
    "StepContext",
    "answer",
    "build",
    "check",
    "context",
    "evaluate",
    "get_state",
    "message",
    "resume",
    "retry",
    "run",
    "runs",
    "set_state",
    "signal",
    "stage",
    "stop",
]

if TYPE_CHECKING:
    from pipec.api.compile import build, check
    from pipec.api.diagnostics import Diagnostic
    from pipec.api.expressions import evaluate
    from pipec.api.history import runs
    from pipec.api.replies import Delivery, answer, signal
    from pipec.api.resume import resume, retry, stop
    from pipec.api.run import run
    from pipec.api.state import get_state, set_state
    from pipec.api.triggers import Firing, message
    from pipec_model.errors import PipecError
    from pipec_model.graph.stages import stage
    from pipec_runtime.jobs.context import StepContext, context
    from pipec_runtime.records.run import Error, Run, RunSummary, Step
else:
    # Every command and every plug-in imports this package, so a name is loaded only when it is first used.
    _HOMES = {
        "Delivery": "pipec.api.replies",
        "Diagnostic": "pipec.api.diagnostics",
        "Error": "pipec_runtime.records.run",
        "Firing": "pipec.api.triggers",
        "PipecError": "pipec_model.errors",
        "Run": "pipec_runtime.records.run",
        "RunSummary": "pipec_runtime.records.run",
        "Step": "pipec_runtime.records.run",
        "StepContext": "pipec_runtime.jobs.context",
        "answer": "pipec.api.replies",
        "build": "pipec.api.compile",
        "check": "pipec.api.compile",
        "context": "pipec_runtime.jobs.context",
        "evaluate": "pipec.api.expressions",
        "get_state": "pipec.api.state",
        "message": "pipec.api.triggers",
        "resume": "pipec.api.resume",
        "retry": "pipec.api.resume",
        "run": "pipec.api.run",
        "runs": "pipec.api.history",
        "set_state": "pipec.api.state",
        "signal": "pipec.api.replies",
        "stage": "pipec_model.graph.stages",
        "stop": "pipec.api.resume",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'pipec' has no attribute {name!r}")
        globals()[name] = found = getattr(import_module(_HOMES[name]), name)
        return found

    def __dir__():
        return __all__
