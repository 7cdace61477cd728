"""Pay for what a filter, method, test or operator would read and make, before it does."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipec_model.values.work import (
    ELEMENT_STEPS,
    NEW_VALUE_STEPS,
    ExpressionError,
    spend,
    spend_on_copy,
    spend_on_reading,
    weight,
)

MAX_INT_BITS = 4096

_SIZED = (str, list, tuple, dict, range)
# These look at no more than one element, or hand their subject on as it is.
_CHEAP = {"length", "count", "first", "last", "default", "d", "get"}
# These make a value for each character of a text.
_BY_CHARACTER = {
    *("list", "sort", "unique", "batch", "slice", "groupby", "join", "min", "max"),
    *("map", "select", "reject", "selectattr", "rejectattr"),
}


def pay_for_call(name: str, subject: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
    """For a filter or a method. Most take a time and make a result in proportion to their subject."""
    given = [*arguments, *keywords.values()]
    if name in ("startswith", "endswith"):
        spend_on_reading(given)
    elif name not in _CHEAP:
        each = ELEMENT_STEPS if not isinstance(subject, str) else 2 * NEW_VALUE_STEPS if name in _BY_CHARACTER else 1
        spend(3 * NEW_VALUE_STEPS + size_of(subject) * each + weight(subject) // 32)
        spend(_further_steps(name, subject, given, keywords))


def pay_for_comparison(other: Any, operator: str) -> Any:
    """A comparison reads no more than its right side, which this hands on. A map's keys are looked up, not read."""
    if not (operator in ("in", "notin") and isinstance(other, dict | range)):
        spend_on_reading(other)
    return other


def pay_for_operator(operator: str, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        bits = (left.bit_length() - 1) * right if operator == "**" else left.bit_length() + right.bit_length()
        if bits > MAX_INT_BITS:
            raise ExpressionError(f"`{operator}` would need a number of more than {MAX_INT_BITS} bits")
    elif operator == "+":
        spend_on_copy(left)
        spend_on_copy(right)
    elif operator == "*":
        repeated, times = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(times, int) and times > 0:
            spend(size_of(repeated) * times // 4 if isinstance(repeated, str) else weight(repeated) * times)


def size_of(value: Any) -> int:
    return len(value) if isinstance(value, _SIZED) else 0


def _further_steps(name: str, subject: Any, given: Sequence[Any], keywords: Mapping[str, Any]) -> int:
    """For those whose result grows with what they are given, or whose time grows faster than their subject."""
    widest = longest = 0
    for each in given:
        longest = max(longest, size_of(each))
        widest = max(widest, longest, abs(each) if isinstance(each, int) else 0)
    text = subject if isinstance(subject, str) else ""
    match name:
        case "center" | "ljust" | "rjust" | "zfill" | "batch" | "slice":
            return widest * NEW_VALUE_STEPS
        case "round":
            return widest * widest
        case "indent" | "expandtabs":
            return widest * (text.count("\t") + len(text.splitlines()) + 1) // 4
        case "tojson":
            return weight(subject) * (widest // NEW_VALUE_STEPS + 1)
        case "replace" if len(given) > 1:
            old, new = keywords.get("old", given[0]), keywords.get("new", given[len(given) > len(keywords)])
            return text.count(str(old)) * size_of(new) // 4
        case "join":
            # The filter's subject is the list, and the method's is the separator.
            return size_of(subject) * longest // 4 + weight(given)
        case "wordwrap" | "urlize":
            # Both go over the rest of a long word again and again.
            squares = sum(len(word) ** 2 for word in text.split())
            return len(text) * (1 + longest // 4) + squares // (8 if name == "urlize" else 20_000)
        case "trim" | "strip" | "lstrip" | "rstrip" | "rfind" | "rindex" | "rpartition":
            return len(text) * longest // 128
        case "split" | "rsplit" | "splitlines":
            return len(text) * (ELEMENT_STEPS + longest // 128)
        case "sum" if any(isinstance(each, list | tuple) for each in given):
            return weight(subject) * (size_of(subject) // 100 + 1)
    return 0
