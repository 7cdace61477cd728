"""Turns an exception into a failure that shows only the user's code."""

import importlib
import os
from itertools import dropwhile
from traceback import FrameSummary, StackSummary, TracebackException

import pipec_model
import pipec_runtime
from pipec_runtime.jobs.job import Failed
from pipec_runtime.stages.python.modules import as_written

_MAX_MESSAGE_CHARACTERS = 10_000
_HIDDEN_PACKAGES = (pipec_model, pipec_runtime, importlib)
_HIDDEN = (*(os.path.join(package.__path__[0], "") for package in _HIDDEN_PACKAGES), "<frozen importlib")
_EVENT_LOOP = os.path.join(os.path.dirname(os.__file__), "asyncio", "")


def failure_of(error: BaseException) -> Failed:
    report = TracebackException.from_exception(error)
    pending = [report]
    while pending:
        each = pending.pop()
        each.stack = _users_frames(each.stack)
        pending += filter(None, (each.__cause__, each.__context__, *(each.exceptions or ())))
    name, detail = type(error).__name__, str(report)[:_MAX_MESSAGE_CHARACTERS]
    classes = type(error).__mro__[:-1]
    causes = [each.__name__ for each in classes]
    for kind in classes:
        if kind.__module__ != "builtins":
            # A class is mostly known by its package, as `json.JSONDecodeError` is, not by the module that defines it.
            module = as_written(f"{kind.__module__}.{kind.__name__}").rpartition(".")[0]
            causes += [f"{home}.{kind.__name__}" for home in dict.fromkeys((module, module.partition(".")[0]))]
    shown = (
        "".join(part[:_MAX_MESSAGE_CHARACTERS] for part in report.format())
        if report.stack or isinstance(error, SyntaxError)
        else ""
    )
    return Failed("step_failed", _clean(f"{name}: {detail}" if detail else name), list(causes), _clean(shown))


def _users_frames(stack: StackSummary) -> StackSummary:
    frames = (frame for frame in stack if not frame.filename.startswith(_HIDDEN))
    return StackSummary.from_list(
        # A body's columns are not those of its `.pipe` file, so nothing is underlined there.
        frame if frame.filename.endswith(".py") else FrameSummary(frame.filename, frame.lineno, frame.name)
        for frame in dropwhile(lambda frame: frame.filename.startswith(_EVENT_LOOP), frames)
    )


def _clean(text: str) -> str:
    return as_written(text).encode("utf-8", "backslashreplace").decode()
