"""Finding the table in a CSV or TSV file. A record's fields say which line and separator give the header."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import Record

MAX_ROWS_ABOVE_HEADER = 1000
_ROWS_AFTER_A_FIT = 10
SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab"}


class Header(Struct):
    """`columns` holds the indices of the cells that name each field which is there."""

    line: int
    separator: str
    cells: list[str]
    columns: dict[str, list[int]]

    @property
    def ignored(self) -> list[str]:
        taken = {index for indices in self.columns.values() for index in indices}
        return [cell for index, cell in enumerate(self.cells) if cell and index not in taken]


class Row(Struct):
    """`fault` says why its cells cannot be trusted."""

    line: int
    cells: list[str]
    fault: str | None = None


def find_header(text: str, record: Record, usual_separator: str) -> Header:
    """The row that names the most fields. Raises `Mismatch` if it lacks a required one, or names one twice."""
    loosely: dict[str, list[str]] = {}
    for name in record.fields:
        loosely.setdefault(_loose(name), []).append(name)
    needed = [name for name, field in record.fields.items() if field.is_required]
    found = []
    for separator in dict.fromkeys((usual_separator, *SEPARATORS)):
        # With the wrong separator, a quote can make one cell of the whole file.
        with suppress(Mismatch):
            last = MAX_ROWS_ABOVE_HEADER
            for number, row in enumerate(rows_of(text, separator)):
                columns: dict[str, list[int]] = {}
                for index, cell in enumerate(row.cells):
                    names = [cell] if cell in record.fields else loosely.get(_loose(cell), [])
                    if len(names) == 1:
                        columns.setdefault(names[0], []).append(index)
                found.append(Header(row.line, separator, row.cells, columns))
                if columns and all(name in columns for name in needed):
                    # It may still be a title that is a field's name.
                    last = min(last, number + _ROWS_AFTER_A_FIT)
                if number == last or len(columns) == len(record.fields):
                    break
    if not found:
        raise Mismatch(f"it is empty; it needs a header with {listed(needed or record.fields)}")
    best = max(found, key=lambda each: (sum(name in each.columns for name in needed), len(each.columns), -each.line))
    if not best.columns:
        raise Mismatch(
            f"it has no header. One of its first {MAX_ROWS_ABOVE_HEADER:,} lines must name the columns"
            f" {listed(needed or record.fields)}, between commas, semicolons or tabs;"
            f" the first has {listed(cell[:60] for cell in best.cells)}"
        )
    if missing := [name for name in needed if name not in best.columns]:
        guesses = "".join(f"; should `{cell}` be `{name}`?" for name, cell in resembling(missing, best).items())
        has = listed(cell[:60] for cell in best.cells if cell)
        raise Mismatch(f"it has no column {listed(missing, 'or')}. Its header, on line {best.line}, has {has}{guesses}")
    for name, indices in best.columns.items():
        if len(indices) > 1:
            raise Mismatch(f"columns {indices[0] + 1} and {indices[1] + 1} are both `{name}`; rename or remove one")
    return best


def resembling(fields: list[str], header: Header) -> dict[str, str]:
    """For each of these fields, the ignored header that may be meant for it."""
    ignored = {_loose(cell): cell for cell in header.ignored}
    guesses = {}
    for name in fields:
        loose = _loose(name)
        longer = (each for each, cell in ignored.items() if loose in map(_loose, re.split(r"[\W_]+", cell)))
        if nearest := nearest_name(loose, ignored) or next(longer, None):
            guesses[name] = ignored[nearest][:60]
    return guesses


def rows_of(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not empty, with no spaces round their cells. Raises `Mismatch` for a cell past the limit."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.StringIO(text, newline=None):
            taken.append(line)
            yield line

    number = 1
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(number, cells, _quoting_fault(taken, separator))
            number += len(taken)
            taken.clear()
    except csv.Error:
        most = f"{csv.field_size_limit():,} characters"
        raise Mismatch(f"line {number}: a cell has more than {most}, or its opening quote is never closed") from None


def _quoting_fault(lines: list[str], separator: str) -> str | None:
    """A lenient reader drops stray quotes, and joins the rows between two. A strict one refuses spaces after one."""
    if len(lines) > 1 or '"' in lines[0]:
        try:
            tight = (re.sub('" +', '"', line) for line in lines)
            next(csv.reader(tight, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return 'a cell begins with a quote and does not end with one; put it all in quotes, and write "" inside'
    return None


def _loose(name: str) -> str:
    # Many tools begin a header with `#`.
    return re.sub(r"[\s_-]+", "", name.lstrip("#")).casefold()
