"""How a template writes a value: text as it is, and all else as JSON, also inside a format."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, Undefined
from jinja2.sandbox import SandboxedFormatter
from markupsafe import Markup, escape

from pipec_model.values.data import kind_of
from pipec_model.values.work import NEW_VALUE_STEPS, ExpressionError, spend, spend_on_text, weight


def show(value: Any) -> str:
    # What is undefined raises its error here, except that `a if test` with no `else` prints as nothing.
    if type(value) is int or isinstance(value, Undefined):
        value = str(value)
    if not isinstance(value, str):
        spend(weight(value))
        return _as_json(value)
    spend_on_text(len(value))
    return value


def as_data(value: Any) -> Any:
    if isinstance(value, Undefined | range):
        return list(value)  # What is undefined raises its own error here.
    what = "a function" if callable(value) else kind_of(value)
    raise ExpressionError(f"{what} cannot be printed" + "; call it with `(…)`" * callable(value))


_as_json = json.JSONEncoder(ensure_ascii=False, default=as_data).encode
_PERCENT_CLAUSE = re.compile(r"%(?:%|(?:\([^()]*\))?([-+ #.*0-9]*))")
_WIDTH = re.compile(r"\d+")


def percent_format(text: str, values: Any) -> str:
    """`text % values`."""
    for clause in _PERCENT_CLAUSE.findall(show(text)):
        if "*" in clause:
            raise ExpressionError("a width after `%` must be written as a number; use `center`, `ljust` or `rjust`")
        _pay_for_field(clause)
    if isinstance(values, dict):
        return text % _Named(values)
    return text % tuple(map(_for_format, values if isinstance(values, tuple) else [values]))


class BraceFormat(SandboxedFormatter):
    """`text.format`. Text that is marked safe escapes what goes into it."""

    def __init__(self, environment: Environment, text: str) -> None:
        super().__init__(environment)
        self._text = text

    def __call__(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> str:
        return type(self._text)(self.vformat(show(self._text), arguments, keywords))

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(_for_format(value), conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        _pay_for_field(format_spec)
        field = format(value, format_spec)
        return escape(field) if isinstance(self._text, Markup) and not isinstance(value, Markup) else field


class _Named:
    """The values for `%(name)s`, each paid for when it is used."""

    def __init__(self, values: dict[Any, Any]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        # The width that follows a name with brackets has not been paid for.
        if "(" in name or name not in self._values:
            raise ExpressionError(f"the format has no value for `{name}`")
        return _for_format(self._values[name])

    def __repr__(self) -> str:
        return show(self._values)


def _for_format(value: Any) -> Any:
    if type(value) not in (int, float):
        return show(value)
    spend(weight(value))
    return value


def _pay_for_field(widths: str) -> None:
    spend(NEW_VALUE_STEPS + sum(map(int, _WIDTH.findall(widths))) // 4)
