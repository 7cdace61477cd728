"""The types that a graph writes as text."""

from collections.abc import Mapping
from typing import NoReturn

from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.parser.parse import ParseError, parse_file, parse_type
from pipec_grammar.source import Source
from pipec_model.graph.nodes import TypeDefinition
from pipec_model.values.types import HIDEABLE_TYPES, UNKNOWN_TYPE, Choice, Field, FileType, Record, Type, resolve_type


class GraphTypes:
    """A graph's own types. Making it, and `resolve`, raise `ParseError` for a malformed or unknown type."""

    def __init__(self, types: Mapping[str, TypeDefinition]) -> None:
        self.declared = {name: declared_type(name, definition) for name, definition in types.items()}
        self._resolved: dict[tuple[str, bool], Type] = {}
        for name, record in self.declared.items():
            if isinstance(record, Record) and isinstance(ports := types[name], Mapping):
                for field, port in ports.items():
                    record.fields[field] = Field(self.resolve(port.type, channel=False), port.default, port.doc)

    def resolve(self, text: str, *, channel: bool = True) -> Type:
        key = text, channel
        if key not in self._resolved:
            self._resolved[key] = resolve_type(
                parse_type(Source("type", text)), self.declared, _refuse, channel=channel
            )
        return self._resolved[key]


def declared_type(name: str, definition: TypeDefinition) -> Type:
    """A record comes with no fields yet, since they may refer to other types. Raises `ParseError`."""
    if not isinstance(definition, str):
        return Choice(name, tuple(definition)) if isinstance(definition, list) else Record(name)
    if definition in HIDEABLE_TYPES:
        return HIDEABLE_TYPES[definition]
    match parse_file(Source("type", f"type T = {definition}")):
        case syntax.File(declarations=[syntax.FileType() as written], diagnostics=[]) if written.base.text == "File":
            return FileType(name, tuple(each.value for each in written.companions))
    help = 'give an object of fields, a list of choices, or text such as `File with ".bai"`'
    span = Source("type", definition).span(0, len(definition))
    raise ParseError(UNKNOWN_TYPE.at(span, "this defines no type", help=help))


def _refuse(diagnostic: Diagnostic) -> NoReturn:
    raise ParseError(diagnostic)
