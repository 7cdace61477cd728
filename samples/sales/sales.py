"""The Python step of report.pipe. Money is added up in whole cents, which is exact."""

from collections import Counter

# A spreadsheet often ends with a row of its own totals, which is no region.
TOTALS = ("total", "totals", "subtotal", "grand total", "sum")


def total(sales: list[dict]) -> dict:
    units, cents = Counter(), Counter()
    for sale in sales:
        if sale["region"].lower().rstrip(":") not in TOTALS:
            units[sale["region"]] += sale["quantity"]
            cents[sale["region"]] += round(sale["quantity"] * sale["price"] * 100)
    regions = [{"name": name, "units": units[name], "revenue": amount / 100} for name, amount in cents.most_common()]
    return {"regions": regions, "units": units.total(), "revenue": cents.total() / 100}
