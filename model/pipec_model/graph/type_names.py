"""The types that a graph writes as text."""

from collections.abc import Mapping
from typing import NoReturn

from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.parser.parse import ParseError, parse_type
from pipec_grammar.source import Source
from pipec_model.graph.nodes import Port
from pipec_model.values.types import Field, Record, Type, resolve_type


class GraphTypes:
    """A graph's records. Making it, and `resolve`, raise `ParseError` for a malformed or unknown type."""

    def __init__(self, types: Mapping[str, Mapping[str, Port]]) -> None:
        self.records = {name: Record(name) for name in types}
        self._resolved: dict[tuple[str, bool], Type] = {}
        for record in self.records.values():
            for name, port in types[record.name].items():
                record.fields[name] = Field(self.resolve(port.type, channel=False), port.default, port.doc)

    def resolve(self, text: str, *, channel: bool = True) -> Type:
        key = text, channel
        if key not in self._resolved:
            self._resolved[key] = resolve_type(parse_type(Source("type", text)), self.records, _refuse, channel=channel)
        return self._resolved[key]


def _refuse(diagnostic: Diagnostic) -> NoReturn:
    raise ParseError(diagnostic)
