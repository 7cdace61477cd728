"""A URL that is written where a `File` or `Dir` is expected. Nothing downloads it."""

import re
from collections.abc import Container
from typing import Any

from pipec_compiler.check.context import Context
from pipec_compiler.check.known_values import known_value
from pipec_grammar.diagnostic import Code, Report
from pipec_grammar.expression import Expression
from pipec_grammar.source import Span
from pipec_model.values.conform import Mismatch, holds_paths, paths_in
from pipec_model.values.data import quoted
from pipec_model.values.types import Type

URL_AS_PATH = Code("S0017", "file.url", "warning")

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def check_given(written: Expression, type: Type | None, hidden: Container[str], context: Context) -> None:
    """For an argument. The `hidden` names are no constants there."""
    if type and holds_paths(type):
        check_urls(known_value(written, hidden, context), type, written.span, context.report)


def check_urls(value: Any, type: Type, span: Span, report: Report) -> None:
    try:
        url = next((path for path in paths_in(value, type) if _URL.match(path)), None)
    except Mismatch:
        return
    if url:
        help = "take it as `Text`, and download it in a task that gives a `File`"
        if url.startswith("file://"):
            help = "remove `file://`"
        report(URL_AS_PATH.at(span, f"{quoted(url)} is a URL, and a `File` or `Dir` is a path on disk", help=help))
