"""Evaluate CEL, compiled once to closures. Nothing is assumed of types, so unchecked text is safe to run."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NoReturn

from pipec_grammar.diagnostic import listed
from pipec_grammar.expression import (
    Binary,
    Call,
    Conditional,
    Expression,
    Index,
    ListLiteral,
    Literal,
    LongList,
    MapLiteral,
    Name,
    Select,
    Unary,
)
from pipec_grammar.parser.parse import ParseError, parse_expression
from pipec_grammar.source import Source
from pipec_model.values.cel.functions import (
    ARITHMETIC,
    FUNCTIONS,
    KEYED_MACROS,
    code_by_classes,
    macro_variable,
    resolve_call,
)
from pipec_model.values.cel.paths import paths_read
from pipec_model.values.cel.times import READERS, as_data
from pipec_model.values.data import describe, kind_of
from pipec_model.values.reads import reads_of
from pipec_model.values.times import Duration
from pipec_model.values.work import (
    ELEMENT_STEPS,
    MAX_STEPS,
    NEW_VALUE_STEPS,
    ExpressionError,
    TooMuchWork,
    meter,
    spend,
    weight,
)

__all__ = ["Builder", "Compiled", "ExpressionError", "Run", "compile_expression", "parsed", "values_read"]

Variables = Mapping[str, Any]


class Compiled:
    """An expression. Call it with its variables, which are plain data."""

    def __init__(self, expression: Expression, builder: "Builder | None" = None) -> None:
        self.paths = paths_read(expression)
        self.reads = reads_of(self.paths)
        builder = builder or Builder()
        self._run = builder.build(expression)
        self._makes_times = builder.makes_times

    def __call__(self, variables: Variables) -> Any:
        meter.steps = 0
        try:
            value = self._run(variables)
            if not self._makes_times:
                return value
            spend(weight(value))
            return as_data(value)
        except (TooMuchWork, UnicodeError) as error:
            raise ExpressionError(f"the expression was stopped: {error}") from None
        except RecursionError:
            raise ExpressionError("a value holds itself, or is nested too deeply") from None
        finally:
            meter.known.clear()


@lru_cache(maxsize=16384)
def compile_expression(text: str) -> Compiled:
    return Compiled(parsed(text))


def parsed(text: str) -> Expression:
    """Raises `ExpressionError`."""
    try:
        return parse_expression(Source("expression", text))
    except ParseError as error:
        found = error.diagnostic
        line, column = found.span.source.position(found.span.start)
        raise ExpressionError(f"the expression does not parse at {line}:{column}: {found.message}") from None


def values_read(compiled: Compiled, variables: Variables) -> dict[str, Any]:
    """The value of each `name.field` path in the expression, followed as far as it exists."""
    values = {}
    for path in compiled.paths:
        value: Any = variables
        depth = 0
        while depth < len(path) and isinstance(value, Mapping) and path[depth] in value:
            value = value[path[depth]]
            depth += 1
        if depth:
            values[".".join(path[:depth])] = value
    return values


Run = Callable[[Variables], Any]
_HIDDEN_ERROR_STEPS = 5 * NEW_VALUE_STEPS


class Builder:
    """Builds closures, and adds up the steps that running each once takes, which is what a macro pays for a pass."""

    def __init__(self) -> None:
        self.steps = 0
        self.makes_times = False

    def build(self, node: Expression) -> Run:
        self.steps += NEW_VALUE_STEPS if isinstance(node, ListLiteral | MapLiteral) else 1
        match node:
            case Literal(_, timedelta() as length):
                self.makes_times, duration = True, Duration.of(length)
                return lambda _: duration
            case Literal(_, value):
                return lambda _: value
            case Name(_, name):
                return _variable(name)
            case Select(_, operand, field):
                return _select(self.build(operand), field.text, operand)
            case Index(_, operand, index):
                return self._apply(node, "[]", (operand, index))
            case Unary(_, operator, operand):
                return self._apply(node, operator, (operand,))
            case Binary(_, "&&" | "||" as operator, left, right):
                return _logical(self.build(left), self.build(right), node, decisive=operator == "||")
            case Binary(_, "??", left, right):
                return _fallback(self.build(left), self.build(right))
            case Binary(_, operator, left, right):
                return self._apply(node, operator, (left, right))
            case Conditional(_, condition, then, otherwise):
                test, yes, no = self._test(condition), self.build(then), self.build(otherwise)
                return lambda variables: yes(variables) if test(variables) else no(variables)
            case ListLiteral(_, elements):
                items = list(map(self.build, elements))
                return lambda variables: [item(variables) for item in items]
            case LongList(_, values):
                self.steps += len(values)
                return lambda _: list(values)
            case MapLiteral(_, entries):
                return _map([(self.build(key), self.build(value)) for key, value in entries])
            case Call(_, None, Name(_, "has"), (Select(_, operand, field),)):
                return _has(self.build(operand), field.text, operand)
            case Call():
                variable = macro_variable(node)
                return self._macro(node, variable) if variable else self._apply(node, *resolve_call(node))

    def _test(self, node: Expression) -> Run:
        run = self.build(node)

        def test(variables: Variables) -> Any:
            value = run(variables)
            return value if type(value) is bool else _wrong(node, value, "a Bool")

        return test

    def _apply(self, node: Expression, name: str, operands: tuple[Expression, ...]) -> Run:
        table = code_by_classes(name)
        self.makes_times |= name in READERS.values()
        runs = list(map(self.build, operands))
        if name in ARITHMETIC and len(runs) == 2:
            table = _with_float_literal(table, operands)

        refuse: Callable[..., Any] = partial(_no_signature, name, operands)

        def apply(variables: Variables) -> Any:
            values = [run(variables) for run in runs]
            try:
                return table.get(tuple(map(type, values)), refuse)(*values)
            except ExpressionError as error:
                raise _within(node, error) from None

        if len(runs) != 2:
            return apply
        first, second = runs

        def apply_to_two(variables: Variables) -> Any:
            left, right = first(variables), second(variables)
            try:
                return table.get((type(left), type(right)), refuse)(left, right)
            except ExpressionError as error:
                raise _within(node, error) from None

        return apply_to_two

    def _macro(self, node: Call, variable: str) -> Run:
        name, (target, _, *body) = node.function.text, resolve_call(node)[1]
        source = self.build(target)
        outside, self.steps = self.steps, ELEMENT_STEPS
        transform = self.build(body.pop()) if name == "map" or name in KEYED_MACROS else None
        test = self._test(body[0]) if body else None
        steps, self.steps = self.steps, outside + NEW_VALUE_STEPS

        def items_of(variables: Variables) -> Any:
            items = source(variables)
            return items if type(items) in (list, dict) else _wrong(target, items, "a List or Map")

        if test and name in ("all", "exists"):
            return _quantifier(items_of, variable, test, steps, decisive=name == "exists")

        def collect(items: Any, variables: Variables) -> list[Any]:
            scope, kept = dict(variables), []
            spend(len(items) * steps)
            for item in items:
                scope[variable] = item
                if test is None or test(scope):
                    kept.append(transform(scope) if transform else item)
            return kept

        def by_keys(variables: Variables) -> Any:
            items = list(items_of(variables))
            keys = collect(items, variables)
            try:
                return KEYED_MACROS[name](items, keys)
            except ExpressionError as error:
                raise _within(node, error) from None

        if name == "exists_one":
            return lambda variables: len(collect(items_of(variables), variables)) == 1
        return by_keys if name in KEYED_MACROS else lambda variables: collect(items_of(variables), variables)


def _with_float_literal(
    table: dict[tuple[type, ...], Callable[..., Any]], operands: tuple[Expression, ...]
) -> dict[tuple[type, ...], Callable[..., Any]]:
    """A whole-number literal beside a Float is one, also where only the run shows it to be a Float."""
    for operand, classes in zip(operands, [(int, float), (float, int)], strict=True):
        if isinstance(operand, Literal):
            table = {**table, classes: table[float, float]}
    return table


def _variable(name: str) -> Run:
    def run(variables: Variables) -> Any:
        try:
            return variables[name]
        except KeyError:
            raise ExpressionError(f"`{name}` has no value") from None

    return run


def _select(operand: Run, field: str, written: Expression) -> Run:
    def run(variables: Variables) -> Any:
        value = operand(variables)
        try:
            return value[field]
        except KeyError:
            present = f"it has {listed(value)}" if value else "it is empty"
            raise ExpressionError(f"`{_shown(written)}` has no field `{field}`; {present}") from None
        except (TypeError, IndexError):
            _wrong(written, value, f"a record with the field `{field}`")

    return run


def _has(operand: Run, field: str, written: Expression) -> Run:
    def run(variables: Variables) -> bool:
        value = operand(variables)
        return field in value if isinstance(value, Mapping) else _wrong(written, value, "a record or Map")

    return run


def _map(entries: list[tuple[Run, Run]]) -> Run:
    def run(variables: Variables) -> dict[Any, Any]:
        result = {}
        for key_of, value_of in entries:
            key = key_of(variables)
            if type(key) not in (str, int, bool):
                raise ExpressionError(f"{describe(key)} cannot be the key of a map")
            if key in result:
                raise ExpressionError(f"the key {describe(key)} clashes with an earlier key of the map")
            result[key] = value_of(variables)
        return result

    return run


def _fallback(first: Run, second: Run) -> Run:
    def run(variables: Variables) -> Any:
        value = first(variables)
        return second(variables) if value is None else value

    return run


def _logical(first: Run, second: Run, node: Binary, *, decisive: bool) -> Run:
    """`&&` and `||`. A decisive value on either side wins, even over an error on the other."""

    def run(variables: Variables) -> Any:
        try:
            left = first(variables)
            if left is decisive:
                return decisive
            if type(left) is not bool:
                _wrong(node.left, left, "a Bool")
        except ExpressionError:
            spend(_HIDDEN_ERROR_STEPS)
            if second(variables) is decisive:
                return decisive
            raise
        right = second(variables)
        return right if type(right) is bool else _wrong(node.right, right, "a Bool")

    return run


def _quantifier(items_of: Run, variable: str, test: Run, steps: int, *, decisive: bool) -> Run:
    """`all` and `exists`, which treat errors as `&&` and `||` do."""

    def run(variables: Variables) -> Any:
        scope, failure, passes = dict(variables), None, 0
        try:
            # It may end early, so it pays afterwards; but it takes no more passes than could ever be paid for.
            for item in islice(items_of(variables), MAX_STEPS // steps + 1):
                scope[variable] = item
                passes += 1
                try:
                    if test(scope) is decisive:
                        return decisive
                except ExpressionError as error:
                    failure = failure or error
                    spend(_HIDDEN_ERROR_STEPS)
        finally:
            spend(passes * steps)
        if failure:
            raise failure
        return not decisive

    return run


def _no_signature(name: str, operands: tuple[Expression, ...], *values: Any) -> NoReturn:
    if name not in FUNCTIONS:
        raise ExpressionError(f"there is no function `{name.lstrip('.')}`")
    for operand, value in zip(operands, values, strict=True):
        if value is None:
            raise ExpressionError(f"`{_shown(operand)}` is null")
    kinds = " and ".join(map(kind_of, values)) or "nothing"
    help = (
        " (convert one with `double` or `int`)" if name in ARITHMETIC and {*map(type, values)} == {int, float} else ""
    )
    raise ExpressionError(f"`{name.lstrip('.')}` does not apply to {kinds}{help}")


def _wrong(node: Expression, value: Any, wanted: str) -> NoReturn:
    raise ExpressionError(f"`{_shown(node)}` is {describe(value)}, not {wanted}")


def _within(node: Expression, error: ExpressionError) -> ExpressionError:
    return ExpressionError(f"{error}, in `{_shown(node)}`")


def _shown(node: Expression) -> str:
    text = node.span.text
    return text if len(text) <= 80 else f"{text[:80]}…"
