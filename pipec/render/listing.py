"""Pipelines and stages with their inputs, outputs and documentation."""

from collections.abc import Iterable, Iterator

from msgspec import UNSET

from pipec.api.interfaces import Input, Output, Pipeline, Stage
from pipec.render.text import Paint, harmless, harmless_lines, table, value_text


def listing_lines(entries: Iterable[Pipeline | Stage], paint: Paint) -> Iterator[str]:
    for index, entry in enumerate(entries):
        if index:
            yield ""
        if isinstance(entry, Stage) and entry.problem:
            yield f"{paint(entry.name, 'bold')} {paint('(broken)', 'red')}"
            yield from _indented(harmless_lines(entry.problem))
        else:
            yield paint(entry.name, "bold")
            yield from _indented(harmless_lines(entry.doc) if entry.doc else ())
            yield from _indented(table((paint(side, "dim"), port, doc) for side, port, doc in _rows(entry)))


def _rows(entry: Pipeline | Stage) -> Iterator[tuple[str, str, str]]:
    for each in entry.inputs:
        yield _row("input", each, _default(each))
    if isinstance(entry, Stage) and entry.open_inputs:
        yield "input", "(any other)" if entry.inputs else "(any)", ""
    for output in entry.outputs or ():
        yield _row("output", output)
    if entry.outputs is None:
        yield "output", "(any)", ""


def _row(side: str, port: Output, default: str = "") -> tuple[str, str, str]:
    return side, harmless(f"{port.name}: {port.type}{default}"), harmless(" ".join(port.doc.split()))


def _default(port: Input) -> str:
    if port.default_expression:
        return f" = {port.default_expression}"
    return "" if port.default is UNSET else f" = {value_text(port.default, 60)}"


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}".rstrip() for line in lines)
