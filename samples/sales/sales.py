"""The Python steps of report.pipe. Money is added up in whole cents, which is exact."""

import csv
from collections import Counter
from decimal import Decimal, InvalidOperation
from pathlib import Path

COLUMNS = ("region", "quantity", "price")


def read(sales: Path) -> list[dict]:
    # Spreadsheets write a byte order mark, CRLF line ends, and rows of empty cells.
    with sales.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, restval="")
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if missing := [name for name in COLUMNS if name not in rows.fieldnames]:
            raise ValueError(f"{sales.name} lacks the columns: {', '.join(missing)}")
        return [_sale(row, f"{sales.name}, line {rows.line_num}") for row in rows if any(row.values())]


def total(sales: list[dict]) -> dict:
    units, cents = Counter(), Counter()
    for sale in sales:
        units[sale["region"]] += sale["quantity"]
        cents[sale["region"]] += sale["cents"]
    regions = [{"name": name, "units": units[name], "revenue": amount / 100} for name, amount in cents.most_common()]
    return {"regions": regions, "units": units.total(), "revenue": cents.total() / 100}


def _sale(row: dict, place: str) -> dict:
    try:
        quantity = int(row["quantity"])
        cents = round(quantity * Decimal(row["price"]) * 100)
    except (ValueError, InvalidOperation, OverflowError):
        found = f"{row['quantity']!r} and {row['price']!r}"
        raise ValueError(f"{place}: expected a whole quantity and a price such as 3.50, found {found}") from None
    return {"region": row["region"].strip(), "quantity": quantity, "cents": cents}
