"""Plain JSON data: its limits, how other Python values become it, and how messages speak of it."""

import json
import re
from collections import deque
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from enum import Enum
from math import isnan
from numbers import Integral, Real
from typing import Any

from pipec_grammar.literals import MAX_INT as MAX_INT
from pipec_grammar.literals import MIN_INT as MIN_INT

MAX_DEPTH = 200
MAX_ELEMENTS = 10_000_000
MAX_CHARACTERS = 200_000_000
# Decoded, an empty list takes some 25 times its text in memory, so the size of the text is no bound.
MAX_CONTAINERS = 4_000_000

_THROUGH_NEXT_CONTAINER = r'(?:[^"\[{]++|"(?:[^"\\]++|\\.)*+")*+[\[{]'

KINDS: Mapping[type, str] = {
    type(None): "null",
    bool: "Bool",
    int: "Int",
    float: "Float",
    str: "Text",
    list: "List",
    dict: "Map",
}


def check_containers(text: str) -> None:
    """Raises ValueError for JSON from outside that has too many objects and lists to be decoded."""
    # Counting is quick, but takes in the brackets inside strings.
    may_be_over = text.count("[") + text.count("{") > MAX_CONTAINERS
    if may_be_over and re.match(f"(?:{_THROUGH_NEXT_CONTAINER}){{{MAX_CONTAINERS + 1}}}+", text):
        raise ValueError(f"it has more than {MAX_CONTAINERS:,} objects and lists")


def plain(value: Any) -> Any:
    """The built-in value that `value` stands for, or else `value`. What it holds is left as it is."""
    match value:
        case _ if type(value) in KINDS:
            return value
        case Enum():
            return plain(value.value)
        case str():
            return str.__str__(value)
        case _ if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
            # In nanoseconds, numpy would give its times and durations as bare numbers.
            return (value.astype(value.dtype.name.replace("[ns", "[us")) if _is_numpy(value) else value).tolist()
        case Integral():
            return int(value)
        case Real():
            return float(value)
        case Mapping():
            return dict(value)
        case list() | tuple() | range() | deque() | KeysView() | ValuesView() | ItemsView():
            return list(value)
    # Arrays, and numpy's booleans, belong to no abstract class.
    return value.tolist() if hasattr(type(value), "tolist") else value


def labelled(value: Any) -> Any:
    """As `plain`, but a pydantic model gives its fields, and a pandas series with labels gives a dict by label."""
    kind = type(value)
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    if hasattr(kind, "tolist") and hasattr(kind, "to_dict") and _has_labels(value.index):
        by_label = value.to_dict()
        if len(by_label) < len(value.index):
            raise ValueError("the series has the same label twice; return its `tolist()` or group it")
        return by_label
    return plain(value)


def _has_labels(index: Any) -> bool:
    """Row numbers are no labels, unless they have a name, as those of a `groupby` do."""
    return getattr(index, "name", None) is not None or not all(isinstance(label, Integral) for label in index)


def is_empty_cell(value: Any) -> bool:
    """NaN, or the `NA` or `NaT` of pandas or numpy."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return True
    found = plain(value) if _is_numpy(value) and not value.shape else value
    return found is None or (isinstance(found, float) and isnan(found))


def _is_numpy(value: Any) -> bool:
    return type(value).__module__ == "numpy"


def kind_of(value: Any) -> str:
    return KINDS.get(type(value)) or getattr(type(value), "PIPEC_KIND", None) or f"a Python `{type(value).__name__}`"


def describe(value: Any) -> str:
    """A value's kind and, for a scalar, enough of it to recognise."""
    if type(value) is str:
        return f"Text {quoted(value)}"
    if type(value) in (bool, float) or (type(value) is int and MIN_INT <= value <= MAX_INT):
        return f"{kind_of(value)} {json.dumps(value)}"
    return kind_of(value)


def quoted(text: str, most: int = 60) -> str:
    """The start of a text, in quotes and safe to print."""
    shown = json.dumps(text[:most], ensure_ascii=False).encode(errors="backslashreplace").decode()
    return shown + "…" if len(text) > most else shown
