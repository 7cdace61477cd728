"""Persistent variables."""

from collections.abc import Iterable

from pipec.api.state import Variable
from pipec.render.text import Paint, Style, harmless, table, value_text

_STATUSES: dict[str, tuple[str, Style]] = {
    "initial": ("initial", "dim"),
    "stored": ("stored", "green"),
    "unfit": ("stored, but no longer fits", "red"),
    "undeclared": ("stored, but no longer declared", "yellow"),
}


def variable_lines(variables: Iterable[Variable], paint: Paint) -> list[str]:
    rows = [[paint(title, "bold") for title in ("NAME", "TYPE", "VALUE", "STATUS")]]
    for each in variables:
        words, style = _STATUSES[each.status]
        status = paint(f"{words}: {each.problem}" if each.problem else words, style)
        rows.append([harmless(each.name), harmless(each.type or ""), value_text(each.value, 60), status])
    return table(rows)
