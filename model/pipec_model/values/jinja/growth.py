"""Pay for what a filter, method or operator would make, before it makes it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pipec_model.values.work import (
    ELEMENT_STEPS,
    NEW_VALUE_STEPS,
    ExpressionError,
    spend,
    spend_on_text,
    spend_on_value,
)

MAX_INT_BITS = 4096

# The filters and methods whose result grows with a number that they are given, and those that repeat it for each line.
_PADDING = {"center", "ljust", "rjust", "zfill", "batch", "slice", "round"}
_INDENTING = {"indent", "tojson", "expandtabs"}
# These look at no more than one element, or hand their subject on as it is.
_CHEAP = {"length", "count", "first", "last", "default", "d", "get", "startswith", "endswith"}


def pay_for_call(name: str, subject: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
    if name in _CHEAP:
        return
    given = [*arguments, *keywords.values()]
    spend(NEW_VALUE_STEPS + _size(subject) * (1 if isinstance(subject, str) else ELEMENT_STEPS))
    widest = max((abs(each) if isinstance(each, int) else _size(each) for each in given), default=0)
    if name in _PADDING:
        spend(widest * (1000 if name == "round" else NEW_VALUE_STEPS))
    elif name in _INDENTING:
        breaks = subject.count("\t") + len(subject.splitlines()) if isinstance(subject, str) else 0
        spend_on_text(widest * (breaks + 1))
        spend_on_value(None if isinstance(subject, str) else subject, widest // NEW_VALUE_STEPS + 1)
    elif name == "replace" and len(given) > 1:
        old, new = (keywords.get("old", given[0]), keywords.get("new", given[-1])) if keywords else given[:2]
        spend_on_text(str(subject).count(str(old)) * len(str(new)))
    elif name in ("join", "wordwrap", "urlize"):
        texts = sum(len(each) for each in given if isinstance(each, str))
        spend_on_text(_size(subject) * (texts + sum(_size(each) for each in given if not isinstance(each, str))))
        spend_on_value(subject)
    elif name == "sum" and any(isinstance(each, list | tuple) for each in given):
        spend_on_value(subject, _size(subject) // NEW_VALUE_STEPS + 1)
    elif name == "format":
        _pay_for_format(str(subject), given)
    elif name in ("list", "split", "rsplit", "splitlines") and isinstance(subject, str):
        spend(len(subject) * ELEMENT_STEPS)


def pay_for_operator(operator: str, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        bits = (left.bit_length() - 1) * right if operator == "**" else left.bit_length() + right.bit_length()
        if bits > MAX_INT_BITS:
            raise ExpressionError(f"`{operator}` would make a number of more than {MAX_INT_BITS} bits")
    elif operator == "+":
        spend(sum(_size(each) // 4 if isinstance(each, str) else _size(each) * ELEMENT_STEPS for each in (left, right)))
        spend_on_value([each for each in (left, right) if left is right])
    elif operator == "*":
        repeated, times = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(times, int):
            spend_on_value(repeated, max(times, 0))
    elif operator == "%" and isinstance(left, str):
        _pay_for_format(left, right if isinstance(right, tuple) else [right])


def _pay_for_format(text: str, values: Sequence[Any]) -> None:
    clauses = re.findall(r"%(?:\([^()]*\))?([-+ #.*\d]*)|\{[^{}:]*:([^{}]*\{?)", text)
    widths = " ".join(percent or braced for percent, braced in clauses)
    spend_on_text(sum(int(digits[:18]) for digits in re.findall(r"[1-9]\d*", widths)))
    if "*" in widths or "{" in widths:
        raise ExpressionError("a width in a format must be written as a number; use `center`, `ljust` or `rjust`")
    spend_on_value(list(values), text.count("{") + text.count("%("))


def _size(value: Any) -> int:
    return len(value) if isinstance(value, str | list | tuple | dict | range) else 0
