"""Check and render templates. Jinja2 is slow to import, so that waits for the first template."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from pipec_grammar.diagnostic import Report
from pipec_grammar.source import Span
from pipec_model.values.reads import reads_of
from pipec_model.values.types import Type


class Template:
    """Call it with its variables, which are plain data. Making and calling it raise `ExpressionError`."""

    def __init__(self, text: str, html: bool) -> None:
        from pipec_model.values.jinja.check import paths_read
        from pipec_model.values.jinja.render import renderer

        self._render = renderer(text, html)
        self.reads = reads_of(paths_read(text))

    def __call__(self, variables: Mapping[str, Any]) -> str:
        return self._render(variables)


@lru_cache(maxsize=4096)
def compile_template(text: str, html: bool = False) -> Template:
    return Template(text, html)


def check_template(
    text: str, names: Mapping[str, Type], locate: Callable[[int, int], Span], report: Report
) -> frozenset[str]:
    """Report the template's mistakes, and give what it reads. `locate` turns two offsets in `text` into a span."""
    from pipec_model.values.jinja.check import check

    return reads_of(check(text, names, locate, report))
