"""Turns an exception into a failure that shows only the user's code."""

import importlib
import os
from collections.abc import Sequence
from itertools import dropwhile
from traceback import FrameSummary, StackSummary, TracebackException

import pipec_model
import pipec_runtime
from pipec_grammar.errors import MAX_SECONDS
from pipec_runtime.jobs.job import Failed, StepError
from pipec_runtime.stages.python.guest import retry_after
from pipec_runtime.stages.python.modules import as_written

_MAX_MESSAGE_CHARACTERS = 10_000
_HIDDEN_PACKAGES = (pipec_model, pipec_runtime, importlib)
_HIDDEN = (*(os.path.join(package.__path__[0], "") for package in _HIDDEN_PACKAGES), "<frozen importlib")
_EVENT_LOOP = os.path.join(os.path.dirname(os.__file__), "asyncio", "")


def failure_of(error: BaseException) -> Failed:
    if isinstance(error, StepError):
        return error.failure
    report = TracebackException.from_exception(error)
    pending = [report]
    while pending:
        each = pending.pop()
        each.stack = _users_frames(each.stack)
        pending += filter(None, (each.__cause__, each.__context__, *(each.exceptions or ())))
    is_placed = report.stack or isinstance(error, SyntaxError)
    shown = "".join(part[:_MAX_MESSAGE_CHARACTERS] for part in report.format()) if is_placed else ""
    classes = [(kind.__module__, kind.__name__) for kind in type(error).__mro__[:-1]]
    return failure_from(classes, str(report), shown, retry_after(error))


def failure_from(classes: Sequence[tuple[str, str]], detail: str, traceback: str, wait: float | None) -> Failed:
    """`classes` gives the module and name of the exception's class, and then those of its bases."""
    causes: list[str | int] = [name for _, name in classes]
    for module, name in classes:
        if module != "builtins":
            # A class is mostly known by its package, as `json.JSONDecodeError` is, not by the module that defines it.
            module = as_written(f"{module}.{name}").rpartition(".")[0]
            causes += [f"{home}.{name}" for home in dict.fromkeys((module, module.partition(".")[0]))]
    message = f"{classes[0][1]}: {detail[:_MAX_MESSAGE_CHARACTERS]}" if detail else classes[0][1]
    return Failed(
        "step_failed", _clean(message), causes, _clean(traceback), retry_after=wait and min(wait, MAX_SECONDS)
    )


def _users_frames(stack: StackSummary) -> StackSummary:
    frames = (frame for frame in stack if not frame.filename.startswith(_HIDDEN))
    return StackSummary.from_list(
        # A body's columns are not those of its `.pipe` file, so nothing is underlined there.
        frame if frame.filename.endswith(".py") else FrameSummary(frame.filename, frame.lineno, frame.name)
        for frame in dropwhile(lambda frame: frame.filename.startswith(_EVENT_LOOP), frames)
    )


def _clean(text: str) -> str:
    return as_written(text).encode("utf-8", "backslashreplace").decode()
