"""How a graph names files, records and callees. Those of different files may share a name, but not in one graph."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

from pipec_compiler import ir
from pipec_compiler.ir.members import module_name
from pipec_grammar.source import Span
from pipec_model.graph import nodes
from pipec_model.values.types import (
    GENERIC_TYPES,
    JSON,
    NULL,
    PLAIN_TYPES,
    UNKNOWN,
    Channel,
    Choice,
    FileType,
    ListOf,
    MapOf,
    Nullable,
    Record,
    Scalar,
    Shape,
    Type,
)

_Declared = Record | Scalar
_Named = TypeVar("_Named", _Declared, ir.WithPorts)


class GraphNames:
    """The root file's own records keep their names. Any later one of the same name is numbered, as `Order_2`."""

    def __init__(self, root: ir.Module, callees: Iterable[ir.WithPorts] = ()) -> None:
        self._root = root.file
        self._modules: dict[Path, str] = {}
        self._records: _Unique[_Declared] = _Unique([*PLAIN_TYPES, *GENERIC_TYPES])
        self._callees: _Unique[ir.WithPorts] = _Unique([])
        self._used: list[_Declared] = []
        self._seen: set[_Declared] = set()
        for named in root.names.values():
            if isinstance(named, ir.RecordDeclaration) and named.file == root.file:
                self._records.name(named.type)
        for callee in callees:
            self._callees.name(callee)

    def module(self, file: Path) -> str:
        if file not in self._modules:
            self._modules[file] = module_name(file, self._root)
        return self._modules[file]

    def position(self, declared: ir.Declared) -> nodes.Position:
        return self.place(declared.span, declared.file)

    def place(self, span: Span, file: Path) -> nodes.Position:
        line, column = span.source.position(span.start)
        return nodes.Position(file=self.module(file) or self._root.name, line=line, column=column)

    def callee(self, callee: ir.WithPorts) -> str:
        return self._callees.name(callee)

    def type(self, type: Type) -> str:
        """The type as text. What no port could declare, such as the type of `null` or of `[]`'s elements, is `Json`."""
        match type:
            case ListOf(element):
                return f"List<{self.type(element)}>"
            case Shape(fields=fields):
                return "{" + ", ".join(f"{_quoted(name)}: {self.type(each)}" for name, each in fields) + "}"
            case MapOf(element):
                return f"Map<{self.type(element)}>"
            case Channel(kind, element):
                return f"{kind}<{self.type(element)}>"
            case Nullable(inner):
                return f"{self.type(inner)}?"
            case Record() | Scalar() if type not in (*PLAIN_TYPES.values(), NULL, UNKNOWN):
                if type not in self._seen:
                    self._seen.add(type)
                    self._used.append(type)
                return self._records.name(type)
        return str(JSON if type in (NULL, UNKNOWN) else type)

    def port(self, port: ir.Port, gather: bool = False) -> nodes.Port:
        return nodes.Port(
            type=self.type(port.type),
            default=port.default,
            default_expression=port.default_expression,
            gather=gather,
            doc=port.doc,
        )

    def types(self) -> dict[str, nodes.TypeDefinition]:
        """The types named so far, and those that their fields name in turn."""
        defined = {self._records.name(type): self._definition(type) for type in self._used}
        return {name: definition for name, definition in defined.items() if definition != name}

    def _definition(self, type: _Declared) -> nodes.TypeDefinition:
        match type:
            case Record():
                return {
                    name: nodes.Port(type=self.type(field.type), default=field.default, doc=field.doc)
                    for name, field in type.fields.items()
                }
            case Choice():
                return list(type.choices)
            case FileType():
                return f"File with {', '.join(map(_quoted, type.companions))}"
        return type.name


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class _Unique(Generic[_Named]):
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._numbers: Counter[str] = Counter()
        self._names: dict[_Named, str] = {}

    def name(self, thing: _Named) -> str:
        if thing not in self._names:
            name = thing.name
            while name in self._taken:
                self._numbers[thing.name] += 1
                name = f"{thing.name}_{self._numbers[thing.name] + 1}"
            self._taken.add(name)
            self._names[thing] = name
        return self._names[thing]
