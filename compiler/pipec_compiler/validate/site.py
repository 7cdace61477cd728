"""A place in a graph, and the checks of the literals, expressions and templates that are written there."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pipec_compiler.limits import Limits
from pipec_compiler.resolve import DUPLICATE_NAME, Fault, name_fault
from pipec_grammar.diagnostic import Code, Diagnostic, Report, listed
from pipec_grammar.expression import Expression
from pipec_grammar.parser.parse import ParseError, parse_expression
from pipec_grammar.source import Source, Span
from pipec_model.graph.json_spans import Path, Places
from pipec_model.values.cel.check import check_expression
from pipec_model.values.codes import WRONG_TYPE
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import UNKNOWN, Record, Type, parts

Names = Mapping[str, Type]


class Site(Struct, frozen=True):
    """`holder` names the node or pipeline that `path` is in. It begins every message.

    `reads` collects what the holder's expressions and templates read of `state` and `vars`, as they are checked.
    """

    places: Places
    sink: Report
    limits: Limits
    path: Path = ()
    holder: str = ""
    reads: set[str] = set()

    def at(self, *steps: str | int) -> "Site":
        return Site(self.places, self.sink, self.limits, self.path + steps, self.holder, self.reads)

    def named(self, name: str) -> "Site":
        return replace(self, holder=f"{name} in {self.holder}" if self.holder else name, reads=set())

    def silenced(self) -> "Site":
        return replace(self, sink=lambda _: None)

    @property
    def span(self) -> Span:
        return self.places.value(self.path)

    def report(self, diagnostic: Diagnostic) -> None:
        """A fix is written for `.pipe` text, so it is dropped."""
        message = f"{self.holder}: {diagnostic.message}" if self.holder else diagnostic.message
        self.sink(replace(diagnostic, message=message, fix=None))

    def refuse(self, code: Code, message: str, help: str) -> None:
        self.report(code.at(self.span, message, help=help))

    def refuse_any(self, code: Code, fault: Fault | None) -> None:
        if fault:
            self.refuse(code, *fault)

    def check_keys(self, keys: Iterable[str], what: str, reserved: Collection[str] = (), *, read: bool = True) -> None:
        """The keys of the object here are names, held to the rules of a source."""
        for key in keys:
            if fault := name_fault(key, what, reserved, read=read):
                self.at(key).refuse(DUPLICATE_NAME, *fault)

    def unknown(self, code: Code, message: str, name: str, known: Collection[str]) -> None:
        help = f"use {listed(known, 'or')}" if known else "there are none here, so remove it"
        self.report(code.unknown(self.span, message, name, known, help=help))

    def relocate(self, diagnostic: Diagnostic) -> None:
        """Report here what was found inside this string."""
        self.report(replace(diagnostic, span=self.span, related=()))

    def literal(self, value: Any, type: Type, what: str, code: Code = WRONG_TYPE) -> Any:
        """The value, conformed if it fits."""
        try:
            return value if UNKNOWN in parts(type) else self.limits.conform(value, type, self.span)
        except Mismatch as mismatch:
            self.refuse(code, f"{what} is not a valid `{type}`: {mismatch}", f"write a value of type `{type}`")
            return value

    def parse(self, text: str) -> Expression | None:
        try:
            return parse_expression(Source("expression", text))
        except ParseError as error:
            self.relocate(error.diagnostic)
            return None

    def typed(self, text: str, names: Names, expected: Type | None = None) -> tuple[str, Type]:
        """An expression as the runtime must have it, with whole numbers that mean floats written so, and its type."""
        if (tree := self.parse(text)) is None:
            return text, UNKNOWN
        checked = check_expression(tree, names, expected, self.relocate)
        self._note(checked.reads, names)
        return checked.text, checked.type

    def expression(self, text: str, names: Names, expected: Type | None = None) -> str:
        return self.typed(text, names, expected)[0]

    def optional(self, text: str | None, names: Names, expected: Type | None = None) -> str | None:
        return None if text is None else self.expression(text, names, expected)

    def template(self, text: str, names: Names) -> None:
        from pipec_model.values.templates import check_template

        self._note(check_template(text, names, Source("template", text).span, self.relocate), names)

    def _note(self, reads: frozenset[str], names: Names) -> None:
        """An input or argument may hide `state` or `vars` by having its name."""
        for read in reads:
            root = read.partition(".")[0]
            if isinstance(record := names.get(root), Record) and record.name == root:
                self.reads.add(read)
