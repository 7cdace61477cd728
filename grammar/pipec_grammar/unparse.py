"""An expression's tree back to text."""

from collections.abc import Iterable
from datetime import timedelta
from typing import assert_never

from pipec_grammar import expression as cel
from pipec_grammar.literals import ESCAPES

_CONDITIONAL, _OR, _AND, _RELATION, _FALLBACK, _SUM, _PRODUCT, _UNARY, _MEMBER = range(9)
_BINARY = {
    "||": _OR,
    "&&": _AND,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in"), _RELATION),
    "??": _FALLBACK,
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
}


def unparse(expression: cel.Expression) -> str:
    """One canonical line, with the fewest parentheses that parse back to the same tree."""
    match expression:
        case cel.Literal(value=value):
            return _literal(value)
        case cel.Name(text=text):
            return text
        case cel.Select(operand=operand, field=field):
            return f"{_operand(operand, _MEMBER)}.{field.text}"
        case cel.Index(operand=operand, index=index):
            return f"{_operand(operand, _MEMBER)}[{unparse(index)}]"
        case cel.Call(target=target, function=function, arguments=arguments):
            receiver = "" if target is None else f"{_operand(target, _MEMBER)}."
            return f"{receiver}{function.text}({_listed(arguments)})"
        case cel.Unary(operator=operator, operand=operand):
            text = _operand(operand, _UNARY)
            # A minus directly before a number would become part of it.
            return f"-({text})" if operator == "-" and text[0].isdigit() else operator + text
        case cel.Binary(operator=operator, left=left, right=right):
            level = _BINARY[operator]
            return f"{_operand(left, level)} {operator} {_operand(right, level + 1)}"
        case cel.Conditional(condition=condition, then=then, otherwise=otherwise):
            return f"{_operand(condition, _OR)} ? {_operand(then, _OR)} : {unparse(otherwise)}"
        case cel.ListLiteral(elements=elements):
            return f"[{_listed(elements)}]"
        case cel.LongList(values=values):
            return f"[{', '.join(map(_literal, values))}]"
        case cel.MapLiteral(entries=entries):
            return "{" + ", ".join([f"{unparse(key)}: {unparse(value)}" for key, value in entries]) + "}"
        case _:
            assert_never(expression)


def _operand(expression: cel.Expression, least: int) -> str:
    text = unparse(expression)
    return text if _level(expression) >= least else f"({text})"


def _level(expression: cel.Expression) -> int:
    match expression:
        case cel.Conditional():
            return _CONDITIONAL
        case cel.Binary(operator=operator):
            return _BINARY[operator]
        case cel.Unary():
            return _UNARY
    return _MEMBER


def _listed(expressions: Iterable[cel.Expression]) -> str:
    return ", ".join(map(unparse, expressions))


def _literal(value: bool | int | float | str | timedelta | None) -> str:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    if isinstance(value, str):
        if value.isprintable() and '"' not in value and "\\" not in value:
            return f'"{value}"'
        return '"' + "".join(map(_character, value)) + '"'
    return "null" if value is None else repr(value).lower()


def _character(character: str) -> str:
    if character in ESCAPES or character.isprintable():
        return ESCAPES.get(character, character)
    point = ord(character)
    return f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"
