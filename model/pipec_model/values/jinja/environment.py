"""The one Jinja2 environment: sandboxed, strict, bounded, and printing values as JSON does."""

import json
from collections.abc import Callable, Iterable, Iterator, MappingView
from functools import wraps
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Undefined, pass_context
from jinja2.filters import make_attrgetter
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from pipec_grammar.diagnostic import listed
from pipec_model.values.data import KINDS, kind_of
from pipec_model.values.jinja.growth import pay_for_call, pay_for_operator
from pipec_model.values.work import NEW_VALUE_STEPS, ExpressionError, spend, spend_on_text, spend_on_value

# The filters that read their subject as text, and would otherwise see Python's `True` and `None`.
_TEXT_FILTERS = {
    *("capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "replace", "safe", "string"),
    *("striptags", "title", "trim", "truncate", "upper", "urlize", "wordcount", "wordwrap"),
}
_UNBOUNDED_METHODS = {"encode", "format_map", "fromkeys", "maketrans", "to_bytes", "translate"}


def show(value: Any) -> str:
    """A value as a template prints it: text as it is, and all else as JSON."""
    if isinstance(value, str):
        spend_on_text(len(value))
        return value
    # What is undefined raises its error here, except that `a if test` with no `else` prints as nothing.
    if type(value) is int or isinstance(value, Undefined):
        return str(value)
    spend_on_value(value)
    return json.dumps(value, ensure_ascii=False, default=_as_data)


def _for_format(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(show(each) if each is None or isinstance(each, bool | list) else each for each in values)


def _as_data(value: Any) -> Any:
    if isinstance(value, Undefined | Iterator | MappingView | range):
        return list(value)  # type: ignore[arg-type]  # What is undefined raises its own error here.
    raise ExpressionError("a function cannot be printed; call it with `(…)`")


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def __init__(self) -> None:
        # Without `optimized`, and with a `finalize` that takes the context, nothing is evaluated while compiling.
        super().__init__(
            undefined=StrictUndefined,
            keep_trailing_newline=True,
            optimized=False,
            finalize=pass_context(lambda _, value: show(value)),
        )
        # A step's result may not be random.
        del self.globals["lipsum"], self.filters["random"]
        self.globals["null"] = None
        self.filters["pprint"] = show
        self.policies["json.dumps_kwargs"] = {"default": _as_data}
        self.filters["join"] = self._join
        self.filters["default"] = self.filters["d"] = _default
        self.filters = {name: _bounded(name, code) for name, code in self.filters.items()}

    def getattr(self, obj: Any, attribute: str) -> Any:
        """On data, `x.items` is only ever a key. A method is reached by calling it: see `method`."""
        return self.getitem(obj, attribute) if type(obj) in KINDS else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) not in KINDS:
            return super().getitem(obj, argument)
        try:
            return obj[argument]
        except (TypeError, LookupError):
            if isinstance(argument, Undefined):
                return argument
            owner = f"a record or map with {listed(map(str, obj))}" if obj and type(obj) is dict else kind_of(obj)
            return self.undefined(f"there is no `{argument}` in {owner}")

    def method(self, owner: Any, name: str) -> Any:
        if type(owner) not in (*KINDS, Markup):
            return super().getattr(owner, name)
        if name in _UNBOUNDED_METHODS or not hasattr(owner, name):
            raise ExpressionError(f"{kind_of(owner)} has no method `{name}`")
        code = super().getattr(owner, name)

        def bounded(*arguments: Any, **keywords: Any) -> Any:
            pay_for_call(name, owner, arguments, keywords)
            return code(*(_for_format(arguments) if name == "format" else arguments), **keywords)

        return bounded

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        spend(10 * NEW_VALUE_STEPS)
        if isinstance(__obj, LoopContext) and args and isinstance(args[0], list | range | str | dict):
            spend(len(args[0]) * 10 * NEW_VALUE_STEPS)
        return super().call(__context, __obj, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        pay_for_operator(operator, left, right)
        if operator == "%" and isinstance(left, str) and not isinstance(right, dict):
            right = _for_format(right if isinstance(right, tuple) else [right])
        return super().call_binop(context, operator, left, right)

    def unsafe_undefined(self, obj: Any, attribute: str) -> NoReturn:
        raise ExpressionError(f"a template may not use `{attribute}`: it changes a value, or is private")

    @pass_context
    def _join(self, context: Context, items: Any, d: str = "", attribute: Any = None) -> str:
        texts = list(map(show, map(make_attrgetter(self, attribute), items)))
        return (Markup.escape(d) if context.eval_ctx.autoescape else show(d)).join(texts)


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    """Jinja's `default`, also for null: an absent optional value is null here, never undefined."""
    return default_value if value is None or isinstance(value, Undefined) or (boolean and not value) else value


def _bounded(name: str, code: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja passes some filters its context or environment before their subject.
    position = 1 if hasattr(code, "jinja_pass_arg") else 0

    @wraps(code)
    def bounded(*arguments: Any, **keywords: Any) -> Any:
        subject, rest = arguments[position], arguments[position + 1 :]
        if name in _TEXT_FILTERS:
            subject = show(subject)
        elif name == "format":
            rest = _for_format(rest)
        pay_for_call(name, subject, rest, keywords)
        result = code(*arguments[:position], subject, *rest, **keywords)
        # A list can be measured, indexed and read twice, as `map` and `select`'s generators cannot.
        return list(result) if isinstance(result, Iterator) else result

    return bounded


ENVIRONMENT = Sandbox()
