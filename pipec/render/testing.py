"""How tests went: as text, as JSON and as JUnit XML."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

from pipec.api.test_blocks import Outcome
from pipec.render.diagnostics import LONG_LINE, LONG_MESSAGE
from pipec.render.failures import failure_lines
from pipec.render.text import Paint, counted, harmless, harmless_lines, shortened, value_text


def outcome_lines(outcome: Outcome, paint: Paint) -> Iterator[str]:
    mark = paint("pass", "green") if outcome.passed else paint("FAIL", "red")
    yield f"{mark}  {harmless(outcome.title)}  {paint(f'{outcome.file}:{outcome.line}', 'dim')}"
    yield from (f"  {line}".rstrip() for line in _reasons(outcome, paint))


def closing_line(outcomes: Sequence[Outcome]) -> str:
    failed = _failed(outcomes)
    return f"Ran {counted(len(outcomes), 'test')}: {len(outcomes) - failed:,} passed, {failed:,} failed."


def outcomes_json(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    tests = [
        {
            "file": each.file,
            "line": each.line,
            "title": each.title,
            "passed": each.passed,
            "seconds": each.seconds,
            "status": each.status,
            "error": each.failure and each.failure.error,
            "unmet": each.unmet,
        }
        for each in outcomes
    ]
    return {"tests": tests}


def junit_xml(outcomes: Sequence[Outcome]) -> bytes:
    root = ElementTree.Element("testsuites", _totals(outcomes))
    for file, group in groupby(outcomes, key=lambda each: _xml_text(each.file)):
        members = list(group)
        suite = ElementTree.SubElement(root, "testsuite", _totals(members), name=file)
        for each in members:
            place = {"classname": file, "file": file, "line": str(each.line)}
            case = ElementTree.SubElement(suite, "testcase", place, name=_xml_text(each.title), time=str(each.seconds))
            if not each.passed:
                reasons = [_xml_text(line) for line in _reasons(each, Paint(colour=False))]
                ElementTree.SubElement(case, "failure", message=reasons[0]).text = "\n".join(reasons)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _reasons(outcome: Outcome, paint: Paint) -> Iterator[str]:
    for unmet in outcome.unmet:
        first, *rest = (shortened(line, LONG_LINE) for line in harmless_lines(unmet.source))
        yield f"{harmless(outcome.file)}:{unmet.line}: {paint(first, 'bold')}"
        yield from (paint(line, "bold") for line in rest)
        yield from (f"  {harmless(name)} = {value_text(value, LONG_MESSAGE)}" for name, value in unmet.read.items())
        if unmet.problem:
            yield f"  {paint('error', 'red')}: {harmless(shortened(unmet.problem, LONG_MESSAGE))}"
    if outcome.failure:
        yield from failure_lines(outcome.failure, paint)
    elif outcome.status == "cancelled":
        yield "the test was stopped"


def _failed(outcomes: Sequence[Outcome]) -> int:
    return sum(not each.passed for each in outcomes)


def _totals(outcomes: Sequence[Outcome]) -> dict[str, str]:
    seconds = sum(each.seconds for each in outcomes)
    return {"tests": str(len(outcomes)), "failures": str(_failed(outcomes)), "errors": "0", "time": f"{seconds:.3f}"}


def _xml_text(text: str) -> str:
    """XML has no way to write control characters or these two, even as references."""
    return re.sub("[\ufffe\uffff]", "\N{REPLACEMENT CHARACTER}", harmless(text))
