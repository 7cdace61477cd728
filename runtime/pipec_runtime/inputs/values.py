"""Reading a whole input as its author means it, before it is checked against its type."""

import logging
import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.errors import PipecError
from pipec_model.graph.stages import row_type
from pipec_model.values.conform import Mismatch
from pipec_model.values.data import MAX_DEPTH, MAX_ELEMENTS, quoted
from pipec_model.values.types import INT, JSON, ListOf, MapOf, Record, Type, is_path, required
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.inputs.paths import DESCRIPTOR, located
from pipec_runtime.inputs.sheets import SHEET_SUFFIXES, WORKBOOK_SUFFIXES, Warn, read_sheet

MAX_WARNINGS = 20
# How the folder of a copied stream begins, among the uploads.
PIPED = "piped-"


class InputReader:
    """A value that does not fit is left as it is, for the check of its type to refuse.

    With `confinement`, the values come from a server's client, and every path in them and in their sheets must be in
    reach. `spool` gives the folder for copies of what can be read only once, such as standard input.
    """

    def __init__(
        self, warn: Warn, confinement: Confinement | None = None, spool: Callable[[], Path] | None = None
    ) -> None:
        self._warn, self._confinement, self._spool = warn, confinement, spool
        self._warned: set[tuple[Record, str]] = set()
        self._copies: dict[str, str] = {}
        self._what, self._elements = "", 0

    def read_all(self, inputs: Mapping[str, Any], types: Mapping[str, Type]) -> dict[str, Any]:
        """A pipeline's inputs. Raises `PipecError`."""
        try:
            named = _by_name(inputs, types)
        except Mismatch as mismatch:
            raise PipecError("input_invalid", f"the inputs: {mismatch}") from None
        return {
            name: self.read(value, types[name], f"input `{name}`") if name in types else value
            for name, value in named.items()
        }

    def read(self, value: Any, type: Type, what: str) -> Any:
        """One value, which messages call `what`. Raises `PipecError`."""
        self._what, self._elements = what, 0
        try:
            return self._read(value, type, 0)
        except Mismatch as mismatch:
            raise PipecError("input_invalid", f"{what}: {mismatch}") from None

    def _read(self, value: Any, type: Type, depth: int) -> Any:
        wanted = required(type)
        if isinstance(value, float):
            # Past this size, a float no longer says which whole number was written.
            return int(value) if wanted == INT and value.is_integer() and abs(value) <= 2**53 else value
        if isinstance(value, str | os.PathLike):
            if record := row_type(wanted):
                return self._sheet(os.fsdecode(value), record, type)
            if value and is_path(wanted):
                return self._file(located(os.fsdecode(value), "", self._confinement))
        elif isinstance(value, list | tuple) and isinstance(wanted, ListOf):
            return list(self._inside(dict(enumerate(value)), lambda _: wanted.element, depth).values())
        elif isinstance(value, Mapping) and isinstance(wanted, MapOf):
            return self._inside(value, lambda _: wanted.element, depth)
        elif isinstance(value, Mapping) and isinstance(wanted, Record):
            given = _by_name(value, wanted.fields)
            for key in given:
                if key not in wanted.fields:
                    self._warn_of_key(str(key), wanted)
            known = {key: item for key, item in given.items() if key in wanted.fields}
            return given | self._inside(known, lambda name: wanted.fields[name].type, depth)
        return value

    def _inside(self, entries: Mapping[Any, Any], type_of: Callable[[Any], Type], depth: int) -> dict[Any, Any]:
        self._elements += len(entries)
        if depth > MAX_DEPTH:
            raise Mismatch(f"the value holds itself, or is nested more than {MAX_DEPTH} deep")
        if self._elements > MAX_ELEMENTS:
            raise Mismatch(f"the value has more than {MAX_ELEMENTS:,} elements; pass it as a File")
        read = {}
        for key, item in entries.items():
            try:
                read[key] = self._read(item, type_of(key), depth + 1)
            except Mismatch as mismatch:
                mismatch.place.insert(0, key)
                raise
        return read

    def _sheet(self, written: str, record: Record, type: Type) -> Any:
        is_named = written.lower().endswith((*SHEET_SUFFIXES, *WORKBOOK_SUFFIXES))
        if is_named or self._confinement is None:
            path = located(written, "", self._confinement)
            if self._confinement and os.path.exists(path) and not os.path.isfile(path):
                raise Mismatch(f"{quoted(written, 500)} is not a regular file")
            if is_named or (os.path.exists(path) and not path.lower().endswith((".json", ".yaml", ".yml", ".toml"))):
                return read_sheet(path, record, self._warn, self._confinement)
        raise Mismatch(f"expected {type}, as a list or the path of a .csv or .tsv file, but got {quoted(written)}")

    def _file(self, path: str) -> str:
        if self._spool is None or not DESCRIPTOR.fullmatch(path) or not os.path.exists(path):
            return path
        if os.path.isdir(path) or os.path.isfile(os.path.realpath(path)):
            return os.path.realpath(path)
        if path not in self._copies:
            copy = self._spool() / (PIPED + secrets.token_hex(12)) / os.path.basename(path)
            copy.parent.mkdir(parents=True)
            with open(path, "rb") as stream, copy.open("wb") as file:
                shutil.copyfileobj(stream, file)
            self._copies[path] = str(copy)
        return self._copies[path]

    def _warn_of_key(self, key: str, record: Record) -> None:
        if (record, key) not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add((record, key))
            nearest = nearest_name(key, record.fields)
            advice = f"did you mean `{nearest}`?" if nearest else f"it has {listed(record.fields) or 'none'}"
            self._warn(f"{self._what}: `{key[:200]}` is ignored, since {record} has no such field; {advice}")


def log_warning(message: str) -> None:
    """For a caller with nowhere better to warn. Unless logging is set up, it goes to standard error."""
    logging.getLogger("pipec").warning("warning: %s", message)


def name_meant(key: Any, names: Mapping[str, Any]) -> Any:
    """A key may have dashes for a name's underscores."""
    if key not in names and isinstance(key, str) and (name := key.replace("-", "_")) in names:
        return name
    return key


def type_inside(type: Type, key: str = "") -> Type:
    """The type of a list's or map's elements, or of a record's field."""
    match required(type):
        case ListOf(element) | MapOf(element):
            return element
        case Record() as record if (name := name_meant(key, record.fields)) in record.fields:
            return record.fields[name].type
    return JSON


def _by_name(entries: Mapping[Any, Any], names: Mapping[str, Any]) -> dict[Any, Any]:
    named = {}
    for key, value in entries.items():
        if (name := name_meant(key, names)) in named:
            raise Mismatch(f"`{name}` is given twice, with underscores and with dashes")
        named[name] = value
    return named
