"""Diagnostics with their source lines."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pipec.render.text import Paint, Style, counted, harmless, shortened, width
from pipec_grammar.diagnostic import Diagnostic, Severity
from pipec_grammar.source import Span

# A longer line is cut down to the mistake and this much on either side.
LONG_LINE = 160
CONTEXT = 50
LONG_MESSAGE = 2000

_STYLES: dict[Severity, Style] = {"error": "red", "warning": "yellow", "info": "cyan"}


def diagnostic_lines(found: Diagnostic, paint: Paint) -> Iterator[str]:
    """The diagnostic in full, and a blank line."""
    style = _STYLES[found.severity]
    margin = " " * len(str(max(span.line for span in (found.span, *(label.span for label in found.related)))))
    bar = paint(f"{margin} |", "blue")

    def excerpt(span: Span, arrow: str, mark: str, style: Style, label: str = "") -> Iterator[str]:
        line, column = span.source.position(span.start)
        before, marked, after = _line_around(span, column)
        underline = paint(f"{mark * max(1, width(marked))} {label}".rstrip(), style)
        yield f"{margin}{paint(arrow, 'blue')} {harmless(span.source.name)}:{line}:{column}"
        yield bar
        yield f"{paint(f'{line:>{len(margin)}} |', 'blue')} {before}{marked}{after}".rstrip()
        yield f"{bar} {' ' * width(before)}{underline}"

    heading = paint(f"{found.severity}[{found.code.id}]", style)
    yield heading + paint(f": {shortened(found.message, LONG_MESSAGE)}", "bold")
    yield from excerpt(found.span, "-->", "^", style)
    for label in found.related:
        yield from excerpt(label.span, ":::", "-", "blue", label.message)
    if found.help:
        yield f"{margin} {paint('=', 'blue')} {paint('help', 'bold')}: {harmless(shortened(found.help, LONG_MESSAGE))}"
    yield ""


def closing_count(diagnostics: Iterable[Diagnostic]) -> str:
    """Such as "2 errors, 1 warning"."""
    counts = Counter(found.severity for found in diagnostics)
    return ", ".join(counted(counts[severity], severity) for severity in _STYLES if counts[severity]) or "no problems"


def explain_hint(diagnostics: Iterable[Diagnostic]) -> list[str]:
    """A line that says where to read about the first error or warning, if there is one."""
    code = next((found.code.id for found in diagnostics if found.severity != "info"), None)
    return [f"For an explanation: pipec explain {code}"] if code else []


def _line_around(span: Span, column: int) -> tuple[str, str, str]:
    """The span's first line, as the text before, in and after the span. Its cost does not follow the line's length."""
    text, line_start = span.source.text, span.start - column + 1
    rest = text[span.start : span.start + LONG_LINE + 1].partition("\n")[0]
    length = span.end - span.start
    if column - 1 + len(rest) <= LONG_LINE:
        before, marked, after = text[line_start : span.start], rest[:length], rest[length:]
    else:
        start = max(line_start, span.start - CONTEXT)
        before = ("…" if start > line_start else "") + text[start : span.start]
        marked = shortened(rest[:length], CONTEXT)
        after = shortened(rest[length:], CONTEXT) if length <= CONTEXT else ""
    return harmless(before), harmless(marked), harmless(after)
