"""The value of an expression, where it can be read off the text."""

from collections.abc import Container
from typing import Any

from pipec_compiler.check.context import Context
from pipec_grammar.expression import Expression, ListLiteral, Literal, MapLiteral, Name


def known_value(written: Expression, hidden: Container[str], context: Context) -> Any:
    """That of a literal, or of a constant whose name is not `hidden`. Any other part is None."""
    match written:
        case Literal(_, value):
            return value
        case Name(_, name) if name not in hidden and not context.is_graph and name in context.constants[""]:
            return context.constants[""][name].value
        case ListLiteral(_, elements):
            return [known_value(each, hidden, context) for each in elements]
        case MapLiteral(_, entries):
            pairs = ((known_value(key, hidden, context), known_value(each, hidden, context)) for key, each in entries)
            return {key: value for key, value in pairs if isinstance(key, str)}
    return None
