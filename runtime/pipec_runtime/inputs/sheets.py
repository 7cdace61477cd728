"""Reading a CSV or TSV file as a list of records."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile
from typing import Any

from msgspec import UNSET

from pipec_grammar.errors import MAX_SOURCE_BYTES
from pipec_grammar.parser.parse import ParseError, decode
from pipec_model.values.conform import Mismatch, with_paths
from pipec_model.values.data import MAX_ELEMENTS, quoted
from pipec_model.values.types import INT, JSON, Field, Record, required
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.inputs.paths import DESCRIPTOR, located
from pipec_runtime.inputs.table import SEPARATORS, Header, Row, find_header, resembling, rows_of
from pipec_runtime.inputs.text import read_text

MAX_FAULTS_SHOWN = 20
SHEET_SUFFIXES = (".csv", ".tsv")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")

Warn = Callable[[str], None]

# How a zip file begins, which most workbooks are, and an old Excel file.
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOTALS = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_NO_VALUE = ("na", "n/a", "#n/a", "nan", "none", "null", "-")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}")


def read_sheet(path: str, record: Record, warn: Warn, confinement: Confinement | None = None) -> list[dict[str, Any]]:
    """The rows, checked. Raises `Mismatch`, which names every bad cell. Their paths stay within `confinement`."""
    warnings: list[str] = []
    try:
        text = _text_of(path)
        header = find_header(text, record, "\t" if path.lower().endswith(".tsv") else ",")
        rows = _Sheet(path, header, record, warnings.append, confinement).read(text)
    except Mismatch as mismatch:
        raise Mismatch(f"cannot read the sheet {path}: {mismatch}") from None
    if (more := len(warnings) - MAX_FAULTS_SHOWN) > 0:
        warnings[MAX_FAULTS_SHOWN:] = [f"and {more:,} more warnings"]
    for line in warnings:
        warn(f"{path}: {line}")
    return rows


class _Sheet:
    def __init__(self, path: str, header: Header, record: Record, warn: Warn, confinement: Confinement | None) -> None:
        self._folder = "" if DESCRIPTOR.fullmatch(path) else os.path.dirname(path)
        self._header, self._record, self._warn, self._confinement = header, record, warn, confinement
        self._faults: list[str] = []
        self._fault_count = 0

    def read(self, text: str) -> list[dict[str, Any]]:
        header, fields = self._header, self._record.fields
        for name, cell in resembling([name for name in fields if name not in header.columns], header).items():
            self._warn(f"the column `{cell}` is ignored, and there is no column `{name}`; should it be that one?")
        records = []
        last: Row | None = None
        for last in self._rows(text):
            records.append(self._read_row(last))
            if len(records) * (len(fields) + 1) > MAX_ELEMENTS:
                raise Mismatch(f"it gives more than {MAX_ELEMENTS:,} values; pass it as a File")
        totals = f"line {last.line} looks like a row of totals" if last and _is_of_totals(last) else None
        if self._faults:
            if (more := self._fault_count - len(self._faults)) > 0:
                self._faults.append(f"and {more:,} more")
            count = f"{self._fault_count:,} mistake{'s' if self._fault_count > 1 else ''}"
            advice = [f"{totals}; remove it if it is one"] if totals else []
            raise Mismatch("\n  ".join([f"it has {count}", *self._faults, *advice]))
        if totals:
            self._warn(f"{totals}, and is read as any other row")
        if not records:
            self._warn("it has a header and no rows")
        return records

    def _rows(self, text: str) -> Iterator[Row]:
        header, width = self._header, len(self._header.cells)
        needed = [name for name, field in self._record.fields.items() if field.is_required]
        for row in dropwhile(lambda row: row.line <= header.line, rows_of(text, header.separator)):
            if row.fault:
                self._note(f"line {row.line}: {row.fault}")
            elif any(row.cells[width:]):
                cause = f"put quotes round a cell that holds a {SEPARATORS[header.separator]}"
                if header.separator == ",":
                    cause += ", and write a decimal point in place of a decimal comma"
                self._note(f"line {row.line}: it has {len(row.cells)} cells, and the header has {width}; {cause}")
            elif width > 1 and row.cells == header.cells:
                self._warn(f"line {row.line} repeats the header, and is left out")
            elif _is_of_totals(row) and not all(self._cell(row, name) for name in needed):
                self._warn(f"line {row.line} is taken for a row of totals, and is left out")
            else:
                yield row

    def _read_row(self, row: Row) -> dict[str, Any]:
        values = {}
        for name, field in self._record.fields.items():
            try:
                values[name] = self._read_cell(self._cell(row, name), field)
            except Mismatch as mismatch:
                indices = self._header.columns.get(name)
                column = f"column {indices[0] + 1} (`{name}`)" if indices else f"`{name}`"
                self._note(f"line {row.line}, {column}: {mismatch}")
        return values

    def _cell(self, row: Row, name: str) -> str:
        indices = self._header.columns.get(name)
        return row.cells[indices[0]] if indices and indices[0] < len(row.cells) else ""

    def _read_cell(self, text: str, field: Field) -> Any:
        type = field.type
        if not text:
            if field.is_required:
                raise Mismatch(f"expected {type}, but the cell is empty")
            return None if field.default is UNSET else conformer_on_disk(type)(field.default)
        # Where cells are set apart by semicolons, a dot is as likely to set thousands apart.
        if self._header.separator == ";" and required(type) == INT and _THOUSANDS.fullmatch(text):
            raise Mismatch(f"expected {type}, but got {quoted(text)}; write no separator between thousands")
        try:
            value = read_text(text, type)
        except Mismatch as mismatch:
            if required(type) == JSON and text[0] not in "[{":
                return text
            if text.lower() in _NO_VALUE and not field.is_required:
                raise Mismatch(f"{mismatch}; for no value, leave the cell empty") from None
            raise
        return conformer_on_disk(type)(
            with_paths(value, type, lambda path: located(path, self._folder, self._confinement))
        )

    def _note(self, fault: str) -> None:
        self._fault_count += 1
        if self._fault_count <= MAX_FAULTS_SHOWN:
            self._faults.append(fault)


def _is_of_totals(row: Row) -> bool:
    return _TOTALS.fullmatch(next(filter(None, row.cells))) is not None


def _text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise Mismatch(getattr(error, "strerror", None) or str(error)) from None
    if data.startswith(_WORKBOOK_MARKS) or path.lower().endswith(WORKBOOK_SUFFIXES):
        raise Mismatch('it is a workbook or a zip file; save the sheet as "CSV UTF-8"')
    try:
        return decode(path, data).text
    except ParseError as error:
        found = error.diagnostic
        place = f" (line {found.span.line})" if found.span.source.text else ""
        advice = "pass it as a File" if found.code.id == "P0003" else 'in a spreadsheet, save it as "CSV UTF-8"'
        raise Mismatch(f"{found.message}{place}; {advice}") from None
