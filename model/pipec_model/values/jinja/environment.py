"""The one Jinja2 environment: sandboxed, strict, bounded, and printing values as JSON does."""

from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from functools import partial, wraps
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Undefined, pass_context
from jinja2.filters import do_urlencode, make_attrgetter
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from markupsafe import Markup

from pipec_grammar.diagnostic import listed
from pipec_model.values.cel import files
from pipec_model.values.cel.times import format_time
from pipec_model.values.data import KINDS, describe, kind_of, plain
from pipec_model.values.jinja.costs import pay_for_call, pay_for_comparison, pay_for_operator, size_of
from pipec_model.values.jinja.printing import BraceFormat, as_data, percent_format, show
from pipec_model.values.times import Time, is_time
from pipec_model.values.work import NEW_VALUE_STEPS, ExpressionError, spend

_DATA = {*KINDS, Markup}
# The filters that read their subject as text, and would otherwise see Python's `True` and `None`.
_TEXT_FILTERS = {
    *("capitalize", "center", "e", "escape", "forceescape", "format", "indent", "lower", "replace", "safe", "string"),
    *("striptags", "title", "trim", "truncate", "upper", "urlize", "wordcount", "wordwrap"),
}
_COMPARISONS = ["in", "==", "!=", ">", ">=", "<", "<=", "eq", "ne", "gt", "ge", "lt", "le"]
_COMPARISONS += ["equalto", "greaterthan", "lessthan"]
_UNBOUNDED_METHODS = {"encode", "escape", "format_map", "fromkeys", "maketrans", "to_bytes", "translate"}


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%", "//"])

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
        self.policies["json.dumps_kwargs"] = {"default": as_data}
        self.filters |= {
            "pprint": show,
            "join": self._join,
            "default": _default,
            "d": _default,
            "format": lambda text, *values, **named: percent_format(text, named or values),
            "urlencode": _urlencode,
        }
        self.filters = {name: _bounded(name, code) for name, code in self.filters.items()}
        tests: dict[str, Any] = self.tests
        tests |= {name: partial(_compare, name, tests[name]) for name in _COMPARISONS}
        tests |= {name: _bounded(name, tests[name]) for name in ("lower", "upper")}
        tests |= {
            "odd": lambda value: _remainder(value, 2) == 1,
            "even": lambda value: _remainder(value, 2) == 0,
            "divisibleby": lambda value, num: _remainder(value, num) == 0,
        }

    def getattr(self, obj: Any, attribute: str) -> Any:
        """On data, `x.items` is only ever a key. A method is reached by calling it: see `method`."""
        return self.getitem(obj, attribute) if type(obj) in _DATA else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) not in _DATA:
            return super().getitem(obj, argument)
        try:
            return obj[argument]
        except (TypeError, LookupError):
            if isinstance(argument, Undefined):
                return argument
            owner = f"a record or map with {listed(obj)}" if obj and type(obj) is dict else kind_of(plain(obj))
            return self.undefined(f"there is no `{show(argument)}` in {owner}")

    def method(self, owner: Any, name: str) -> Any:
        if type(owner) not in _DATA:
            return super().getattr(owner, name)
        if type(owner) is str and name in files.METHODS:
            return partial(files.METHODS[name][1], owner)
        if name in _UNBOUNDED_METHODS or not hasattr(owner, name):
            raise ExpressionError(f"{kind_of(plain(owner))} has no method `{name}`")
        if name == "format":
            return partial(self._format, owner)
        return partial(_bounded_method, name, owner, super().getattr(owner, name))

    def _format(self, text: str, /, *arguments: Any, **keywords: Any) -> str:
        """A `Time` is text here, and no such text has a field for `str.format` to fill."""
        if is_time(text) and 1 <= len(arguments) <= 2 and all(isinstance(each, str) for each in arguments):
            return format_time(Time.parse(text), *arguments)
        return BraceFormat(self, text)(arguments, keywords)

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        copied = sum(map(size_of, args)) if __obj is dict or __obj is Namespace else 0
        spend((10 + copied) * NEW_VALUE_STEPS)
        return super().call(__context, __obj, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str):
            return percent_format(left, right)
        pay_for_operator(operator, left, right)
        return super().call_binop(context, operator, left, right)

    def unsafe_undefined(self, obj: Any, attribute: str) -> NoReturn:
        raise ExpressionError(f"a template may not use `{attribute}`: it changes a value, or is private")

    @pass_context
    def _join(self, context: Context, items: Any, d: str = "", attribute: Any = None) -> str:
        texts = list(map(show, items if attribute is None else map(make_attrgetter(self, attribute), items)))
        return (Markup.escape(show(d)) if context.eval_ctx.autoescape else show(d)).join(texts)


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    """Jinja's `default`, also for null: an absent optional value is null here, never undefined."""
    return default_value if value is None or isinstance(value, Undefined) or (boolean and not value) else value


def _urlencode(value: Any) -> str:
    if not isinstance(value, dict | list | tuple):
        return do_urlencode(show(value))
    pairs = value.items() if isinstance(value, dict) else value
    return do_urlencode([(show(name), show(each)) for name, each in pairs])


def _remainder(value: Any, divisor: Any) -> Any:
    if isinstance(value, str):
        raise ExpressionError(f"only a number has a remainder, but this is {describe(value)}")
    pay_for_operator("%", value, divisor)
    return value % divisor


def _compare(name: str, code: Callable[[Any, Any], Any], value: Any, seq: Any) -> Any:
    return code(value, pay_for_comparison(seq, name))


def _bounded_method(name: str, owner: Any, code: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    pay_for_call(name, owner, arguments, keywords)
    result = code(*arguments, **keywords)
    # A map's views would subtract to a set, whose order is random.
    return list(result) if isinstance(result, KeysView | ValuesView | ItemsView) else result


def _bounded(name: str, code: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja passes some filters its context or environment before their subject.
    position = 1 if hasattr(code, "jinja_pass_arg") else 0

    @wraps(code)
    def bounded(*arguments: Any, **keywords: Any) -> Any:
        subject, rest = arguments[position], arguments[position + 1 :]
        if name in _TEXT_FILTERS:
            subject = show(subject)
        if name == "replace":
            rest = (*map(show, rest[:2]), *rest[2:])
        elif name == "xmlattr" and isinstance(subject, dict):
            subject = {
                key: show(each) for key, each in subject.items() if not (each is None or isinstance(each, Undefined))
            }
        pay_for_call(name, subject, rest, keywords)
        result = code(*arguments[:position], subject, *rest, **keywords)
        # A list can be measured, indexed and read twice, as `map` and `select`'s generators cannot.
        return list(result) if isinstance(result, Iterator) else result

    return bounded


ENVIRONMENT = Sandbox()
