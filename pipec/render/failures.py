"""Why a step failed."""

from collections.abc import Iterator

from pipec.api.failures import Declaration, Failure
from pipec.render.diagnostics import LONG_LINE, LONG_MESSAGE
from pipec.render.runs import fact_lines
from pipec.render.text import Paint, harmless, harmless_lines, path_text, shortened

MOST_FAILURES_SHOWN = 5


def failure_lines(failure: Failure, paint: Paint) -> Iterator[str]:
    """The error, the step's declaration and arguments, the end of its log, its traceback, and a blank line."""
    error, step = failure.error, failure.step
    tries = f" after {error.attempts} tries" if error.attempts > 1 else ""
    subject = f"step `{step.id}` failed{tries}: " if step else ""
    first, *rest = harmless_lines(shortened(error.message, LONG_MESSAGE))
    yield paint(f"error[{error.code}]", "red") + paint(f": {subject}{first}", "bold")
    yield from (f"  {line}" for line in rest)
    if failure.declaration:
        yield from _declaration_lines(failure.declaration, paint)
    if step:
        yield from fact_lines({}, {"argument": step.arguments, "read": step.read}, paint)
        place = f" ({path_text(step.log)})" if step.log else ""
        yield from _quoted(f"the log ends{place}:", failure.log_tail, paint)
        yield from _quoted("", step.traceback or "", paint)
    yield ""


def _declaration_lines(declaration: Declaration, paint: Paint) -> Iterator[str]:
    margin = len(str(max(declaration.lines, default=1)))
    yield f"{' ' * margin}{paint('-->', 'blue')} {path_text(declaration.file)}:{declaration.line}"
    for number, text in declaration.lines.items():
        yield f"{paint(f'{number:>{margin}} |', 'blue')} {harmless(shortened(text, LONG_LINE))}"


def _quoted(title: str, text: str, paint: Paint) -> Iterator[str]:
    if text:
        yield paint(f"  {title}".rstrip(), "dim")
        yield from (f"    {shortened(line, LONG_MESSAGE)}" for line in harmless_lines(text))
