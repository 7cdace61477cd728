"""What CEL's operators, conversions and list functions do with plain data."""

import math
import operator
import re
from collections.abc import Callable, Hashable
from typing import Any

from pipec_model.values.data import KINDS, MAX_INT, MIN_INT, describe, kind_of, quoted
from pipec_model.values.times import Duration, Time
from pipec_model.values.work import (
    ELEMENT_STEPS,
    NEW_VALUE_STEPS,
    ExpressionError,
    spend,
    spend_on_copy,
    spend_on_reading,
    spend_on_text,
    weight,
)

# What a value can be while an expression works on it.
CLASSES = {**KINDS, Time: "Time", Duration: "Duration"}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# Up to here, every Int is exactly some Float.
_EXACT = 2**53


def as_floats(compare: Callable[[float, float], bool]) -> Callable[[float, float], bool]:
    """CEL compares an Int with a Float by rounding it to one, where Python would compare them exactly."""
    return lambda left, right: compare(float(left), float(right))


def in_range(number: int) -> int:
    if MIN_INT <= number <= MAX_INT:
        return number
    raise ExpressionError("the result does not fit in a 64-bit Int")


def divide_ints(left: int, right: int) -> int:
    if right == 0:
        raise ExpressionError("division by zero")
    quotient = abs(left) // abs(right)
    return in_range(quotient if (left < 0) == (right < 0) else -quotient)


def remainder(left: int, right: int) -> int:
    return left - right * divide_ints(left, right)


def divide_floats(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def add_texts(left: str, right: str) -> str:
    spend_on_text(len(left) + len(right))
    return left + right


def add_lists(left: list[Any], right: list[Any]) -> list[Any]:
    spend((len(left) + len(right)) * ELEMENT_STEPS)
    return left + right


def equal(left: Any, right: Any) -> bool:
    """Python's `==`, except that a boolean is never a number."""
    kind = type(left)
    if kind is list or kind is dict:
        if type(right) is not kind or len(left) != len(right):
            return False
        spend(weight(left) + weight(right))
        return _identity(left) == _identity(right)
    if (kind is int and type(right) is float) or (kind is float and type(right) is int):
        return float(left) == float(right)
    if kind is str and type(right) is str and len(left) == len(right):
        spend_on_reading(left)
    return left == right and (kind is bool) == (type(right) is bool)


def _identity(value: Any) -> Hashable:
    """A key that is the same for values exactly when they are equal."""
    kind = type(value)
    if kind is list:
        return list, tuple(map(_identity, value))
    if kind is dict:
        return dict, frozenset(zip(map(_identity, value), map(_identity, value.values()), strict=True))
    if kind not in CLASSES:
        raise ExpressionError(f"{kind_of(value)} cannot be compared")
    if value != value:  # NaN equals nothing.
        return object()
    return (bool, value) if kind is bool else value


def in_list(value: Any, items: list[Any]) -> bool:
    is_inexact = type(value) in (int, float) and not abs(value) < _EXACT
    if type(value) in (list, dict) or value in (0, 1) or is_inexact:
        spend(len(items) * ELEMENT_STEPS)
        return any(equal(value, item) for item in items)
    spend(len(items) * (32 + weight(value)) // 256)
    return value in items


def in_map(key: Any, entries: dict[Any, Any]) -> bool:
    if type(key) is str:
        spend_on_reading(key)
        return key in entries
    return type(key) in (int, float, bool) and key in entries and (key not in (0, 1) or in_list(key, list(entries)))


def element(items: list[Any], index: float) -> Any:
    if not 0 <= index < len(items) or index != int(index):
        raise ExpressionError(f"there is no index {index} in a list of {len(items)}")
    return items[int(index)]


def entry(entries: dict[Any, Any], key: Any) -> Any:
    if not in_map(key, entries):
        raise ExpressionError(f"the map has no key {quoted(key) if type(key) is str else describe(key)}")
    return entries[key]


def float_to_int(number: float) -> int:
    if not MIN_INT < number < MAX_INT:
        raise ExpressionError(f"{number} does not fit in a 64-bit Int")
    return int(number)


def text_to_int(text: str) -> int:
    spend_on_copy(text)
    found = re.fullmatch(r"([+-]?)(?=[0-9])0*+([0-9]{0,19})", text)
    if found is None:
        raise ExpressionError(f"{quoted(text)} is not a 64-bit whole number")
    return in_range(int(f"{found[1]}0{found[2]}"))


def text_to_float(text: str) -> float:
    spend_on_copy(text)
    if not re.fullmatch(r"(?ai)[+-]?((\d++\.?\d*+|\.\d++)(e[+-]?\d++)?|inf|infinity|nan)", text):
        raise ExpressionError(f"{quoted(text)} is not a number")
    return float(text)


def text_to_bool(text: str) -> bool:
    if text in ("true", "True", "TRUE", "t", "1"):
        return True
    if text in ("false", "False", "FALSE", "f", "0"):
        return False
    raise ExpressionError(f"{quoted(text)} is neither `true` nor `false`")


def total(items: list[Any]) -> Any:
    kinds = _kinds(items)
    if not kinds <= {int, float}:
        raise ExpressionError(f"`sum` needs numbers, but the list holds {_named(kinds)}")
    return sum(items, 0.0) if float in kinds else in_range(sum(items))


def ordered(items: list[Any]) -> list[Any]:
    """The list, if its elements can be put in order."""
    kinds = _kinds(items)
    if not (kinds <= {int, float} or kinds in ({str}, {bool}, {Time}, {Duration})):
        raise ExpressionError(f"a list that holds {_named(kinds)} has no order")
    if str in kinds:
        spend_on_reading(items)
    return items


def sort(items: list[Any]) -> list[Any]:
    spend(len(items) * NEW_VALUE_STEPS // 2)
    return sorted(ordered(items))


def sort_by(items: list[Any], keys: list[Any]) -> list[Any]:
    spend(len(items) * NEW_VALUE_STEPS // 2)
    return [items[index] for index in sorted(range(len(items)), key=ordered(keys).__getitem__)]


def group_by(items: list[Any], keys: list[Any]) -> list[dict[str, Any]]:
    spend(weight(keys))
    groups: dict[Hashable, dict[str, Any]] = {}
    for item, key in zip(items, keys, strict=True):
        if (identity := _identity(key)) not in groups:
            spend(3 * NEW_VALUE_STEPS)
            groups[identity] = {"key": key, "items": []}
        groups[identity]["items"].append(item)
    return list(groups.values())


def not_empty(items: list[Any]) -> list[Any]:
    if not items:
        raise ExpressionError("an empty list has no least or greatest element")
    return items


def _kinds(items: list[Any]) -> set[type]:
    spend(len(items) * ELEMENT_STEPS)
    return set(map(type, items))


def _named(kinds: set[type]) -> str:
    return " and ".join(sorted(CLASSES.get(kind, kind.__name__) for kind in kinds))


def distinct(items: list[Any]) -> list[Any]:
    spend(weight(items))
    first: dict[Hashable, Any] = {}
    for item in items:
        first.setdefault(_identity(item), item)
    return list(first.values())


def flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise ExpressionError("the depth of `flatten` cannot be negative")
    for _ in range(depth):
        if list not in _kinds(items):
            break
        groups = [item if type(item) is list else [item] for item in items]
        spend(sum(map(len, groups)) * ELEMENT_STEPS)
        items = [item for group in groups for item in group]
    return items


def part(whole: Any, start: int, end: int | None = None) -> Any:
    """A stretch of a list or text, which must lie within it."""
    end = len(whole) if end is None else end
    if not 0 <= start <= end <= len(whole):
        raise ExpressionError(f"{start} to {end} is out of range for a {kind_of(whole)} of size {len(whole)}")
    spend_on_copy(stretch := whole[start:end])
    return stretch


def count_up(size: int) -> list[int]:
    if size < 0:
        raise ExpressionError("the size of `lists.range` cannot be negative")
    spend(size * NEW_VALUE_STEPS)
    return list(range(size))
