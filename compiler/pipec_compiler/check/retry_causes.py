"""The names after `retry … on`. One that no failure has would turn the retries off without a word."""

import builtins
import re
from collections.abc import Iterable
from typing import get_args

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.check.python import function_module
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Diagnostic, Edit, Fix, listed
from pipec_grammar.source import Span
from pipec_model.errors import StepErrorCode
from pipec_model.values.codes import UNKNOWN_NAME

UNKNOWN_EXCEPTION = Code("S0018", "retry.unknown_exception", "warning")

_STEP_ERRORS: tuple[str, ...] = get_args(StepErrorCode)
# A step is matched by its exception's own name, which for `IOError` is `OSError`.
_BUILT_IN = {
    name: each.__name__
    for name, each in vars(builtins).items()
    if isinstance(each, type) and issubclass(each, BaseException)
}
_OUTPUT_MISSING = "StageOutputError"
# Other packages spell some of these in another letter case, as `HttpError`.
_COMMON = ("JSONDecodeError", "HTTPError", "URLError", "CalledProcessError", "TimeoutExpired", _OUTPUT_MISSING)


def check_cause(cause: syntax.Text, keywords: Iterable[str], task: ir.Task, context: Context) -> None:
    """`keywords` hold that of the task's action. A few classes are in lower case."""
    name, span = cause.value, cause.locate(0, len(cause.value))
    if name in _STEP_ERRORS:
        return
    runs_python = not {"python", "stage", "call"}.isdisjoint(keywords)
    is_class = not name.islower() or (runs_python and ("." in name or "_" not in name))
    if not (is_class and all(part.isidentifier() for part in name.split("."))):
        help = f"name an exception's class, an exit code without quotes, or {listed(_STEP_ERRORS, 'or')}"
        context.report(UNKNOWN_NAME.unknown(span, f"no failure is called `{name}`", name, _STEP_ERRORS, help=help))
    elif meant := _meant(name, _own_classes(task, context)):
        context.report(_misspelt(span, name, meant))


def _own_classes(task: ir.Task, context: Context) -> set[str]:
    """The names that the task's Python code spells with a capital, among which are the exceptions that it knows."""
    program = task.action.program if isinstance(task.action, ir.Run) else None
    if program and program.function:
        module = function_module(program.function, task, context)
        return {name for name in module.names if name[0].isupper()} if module else set()
    is_python = task.action_statement is not None and task.action_statement.keyword.text == "python"
    return set(re.findall(r"\b[A-Z]\w+", program.text or "")) if program and is_python else set()


def _meant(name: str, own: set[str]) -> str | None:
    """Any package may raise a class of its own, so only a name that is all but a known one counts as a slip."""
    from difflib import SequenceMatcher

    package, dot, last = name.rpartition(".")
    if last in own or last in _COMMON or last.lower() in (each.lower() for each in _COMMON):
        return None
    if last in _BUILT_IN:
        return None if dot or _BUILT_IN[last] == last else _BUILT_IN[last]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if words in _STEP_ERRORS:
        return words
    scores = {
        # Swapped letters cost a short name too much.
        known: max(SequenceMatcher(None, last.lower()[:200], known.lower()).ratio(), 0.9 * _is_swap(last, known))
        for known in sorted({*_BUILT_IN.values(), *_COMMON, *own})
        # `APIConnectionError` is a class of its own.
        if not last.endswith(known)
    }
    best = max(scores, key=scores.__getitem__)
    return package + dot + best if scores[best] >= 0.9 else None


def _is_swap(name: str, known: str) -> bool:
    return sorted(name) == sorted(known) and sum(a != b for a, b in zip(name, known, strict=True)) == 2


def _misspelt(span: Span, name: str, meant: str) -> Diagnostic:
    fix = Fix(f"Change to `{meant}`", (Edit(span, meant),)) if span.text == name else None
    message = f"no known exception is called `{name}`, so it would cause no retry"
    if name in _BUILT_IN:
        message = f"Python raises `{name}` under the name `{meant}`, so this would cause no retry"
    return UNKNOWN_EXCEPTION.at(span, message, help=f"did you mean `{meant}`?", fix=fix)
