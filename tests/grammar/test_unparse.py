import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from pipec_grammar import expression as cel
from pipec_grammar.parser.parse import parse_expression
from pipec_grammar.source import Source
from pipec_grammar.unparse import unparse


def parse(text):
    return parse_expression(Source("expression", text))


def nodes(kind, *parts):
    return st.builds(kind, st.none(), *parts)


def shape(tree):
    if isinstance(tree, cel.Node):
        return type(tree), shape(astuple(tree)[1:])
    return [shape(part) for part in tree] if isinstance(tree, tuple) else repr(tree)


NAMES = nodes(cel.Name, st.sampled_from(["a", "r", "e5", "in", "task", "type", "each"]))
NUMBERS = st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
OPERATORS = st.sampled_from(["||", "&&", "==", "!=", "<", "<=", ">", ">=", "in", "??", "+", "-", "*", "/", "%"])


def around(inner):
    several = st.lists(inner, max_size=2).map(tuple)
    return st.one_of(
        nodes(cel.Binary, OPERATORS, inner, inner),
        nodes(cel.Unary, st.sampled_from("!-"), inner),
        nodes(cel.Conditional, inner, inner, inner),
        nodes(cel.Select, inner, NAMES),
        nodes(cel.Index, inner, inner),
        nodes(cel.Call, st.none() | inner, NAMES, several),
        nodes(cel.ListLiteral, several),
        nodes(cel.MapLiteral, st.lists(st.tuples(inner, inner), max_size=2).map(tuple)),
    )


@given(st.recursive(NAMES | nodes(cel.Literal, st.none() | st.booleans() | NUMBERS | st.text()), around, max_leaves=12))
def test_the_text_parses_back_to_the_same_tree(tree):
    text = unparse(tree)
    assert text.isprintable()
    assert shape(parse(text)) == shape(tree)


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("((a)+(b*c))", "a + b * c"),
        ("(a-b)-(c-d)", "a - b - (c - d)"),
        ("a?b:(c?d:e)", "a ? b : c ? d : e"),
        ("(a??b)<(c??(d+1))", "a ?? b < c ?? d + 1"),
        ("[1.5kB, 1.5GiB, 1.5m, 250ms, -10s, 0s]", "[1500, 1610612736, 90s, 0.25s, -(10s), 0s]"),
        ("-(1) - -0x10", "-(1) - -16"),
        ("[.5, 1E3, 007,]", "[0.5, 1000.0, 7]"),
        ("'''it's\n''' + R'\\'", '"it\'s\\n" + "\\\\"'),
    ],
)
def test_the_text_is_canonical(written, canonical):
    assert unparse(parse(written)) == canonical


@pytest.mark.parametrize(("opening", "closing"), [("f(", ")"), ("{1: ", "}"), ("!", "")])
def test_the_deepest_tree_is_written(opening, closing):
    text = opening * 199 + "a" + closing * 199
    assert unparse(parse(text)) == text


def test_a_span_takes_in_the_parentheses_of_its_operands():
    product = parse("(a + b) * (c)")
    assert (product.span.text, product.left.span.text) == ("(a + b) * (c)", "a + b")
