"""Explanations of diagnostics, for a terminal."""

from collections.abc import Iterable, Iterator

from pipec.api.explaining import Explanation
from pipec.render.text import Paint, table


def explanation_lines(explanation: Explanation, paint: Paint) -> Iterator[str]:
    """The Markdown as plain text, with its examples indented."""
    yield f"{paint(f'{explanation.code} {explanation.name}', 'bold')} ({explanation.severity})"
    yield from ("", explanation.summary, "")
    in_example = False
    for line in explanation.details.splitlines():
        if line.startswith("```"):
            in_example = not in_example
        else:
            yield f"    {line}" if in_example and line else line


def index_lines(explanations: Iterable[Explanation], paint: Paint) -> list[str]:
    return table((paint(each.code, "bold"), each.name, each.severity, each.summary) for each in explanations)
