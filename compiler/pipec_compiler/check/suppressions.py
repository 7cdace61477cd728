"""`// pipec: allow CODE` silences warnings and infos in the declaration or connection below it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pipec_grammar.diagnostic import DECLARED_CODES, Diagnostic
from pipec_grammar.source import Span
from pipec_grammar.syntax import Allowance
from pipec_model.values.codes import UNKNOWN_NAME


def unknown_codes(allowances: Sequence[Allowance]) -> Iterator[Diagnostic]:
    """Only a warning, as a comment must not keep a pipeline from running."""
    for allowance in allowances:
        for code in allowance.codes:
            if code.text not in DECLARED_CODES:
                help = "copy the code from the warning or info that this is to silence"
                found = UNKNOWN_NAME.at(code.span, f"no diagnostic has the code `{code.text}`", help=help)
                yield replace(found, severity="warning")


def without_allowed(diagnostics: list[Diagnostic], allowances: Sequence[Allowance]) -> list[Diagnostic]:
    # Stretches nest or lie apart, so the outermost ones, in order, can be searched by bisection.
    outermost: dict[str, list[Span]] = defaultdict(list)
    allowed = [(code.text, each.covers) for each in allowances if each.covers for code in each.codes]
    for code, covers in sorted(allowed, key=lambda pair: (pair[1].start, -pair[1].end)):
        if not outermost[code] or outermost[code][-1].end <= covers.start:
            outermost[code].append(covers)

    def covered(code: str, span: Span) -> bool:
        stretches = outermost[code]
        index = bisect_right(stretches, span.start, key=lambda each: each.start) - 1
        return index >= 0 and stretches[index].source is span.source and span.start < stretches[index].end

    return [each for each in diagnostics if each.severity == "error" or not covered(each.code.id, each.span)]
