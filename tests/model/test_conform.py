from collections import namedtuple
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipec_grammar.parser.parse import ParseError
from pipec_model.graph.nodes import Port
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.conform import Literals, Mismatch, conformer, paths_in, to_python

TYPES = GraphTypes(
    {
        "Item": {"id": Port(type="Int"), "price": Port(type="Float", default=1), "note": Port(type="Text?")},
        "Tree": {"children": Port(type="List<Tree>"), "file": Port(type="File?")},
    }
)
ITEM = {"id": 7, "price": 1.0, "note": None}


@dataclass
class Row:
    id: int
    extra: str = "x"


def conform(type, value):
    return conformer(TYPES.resolve(type))(value)


@pytest.mark.parametrize(
    ("type", "value", "result"),
    [
        ("Float", 2, 2.0),
        ("Float", Fraction(1, 2), 0.5),
        ("Int", IntEnum("Level", "LOW").LOW, 1),
        ("List<Int?>", (1, None), [1, None]),
        ("Item", {"id": 7, "other": object()}, ITEM),
        ("Item", Row(7), ITEM),
        ("Item", namedtuple("Pair", "id")(7), ITEM),
        ("Json", {"a": (Path("x"), Row(1))}, {"a": ["x", {"id": 1, "extra": "x"}]}),
        ("Tree", {"children": [{"children": []}]}, {"children": [{"children": [], "file": None}], "file": None}),
    ],
)
def test_accepts(type, value, result):
    assert repr(conform(type, value)) == repr(result)


@pytest.mark.parametrize(
    ("type", "value", "message"),
    [
        ("Int", True, "expected Int, but got Bool true"),
        ("Float", False, "expected Float"),
        ("Int", 1.0, "expected Int"),
        ("Int", 2**63, "64 bits"),
        ("Float", 10**400, "too large"),
        ("Json", [float("nan")], "finite"),
        ("Text", "a\ud800", "surrogate"),
        ("Text", Path("x"), "expected Text"),
        ("Map<Int>", {1: 1}, "keys"),
        ("List<Text>", "abc", "expected List<Text>"),
        ("Json", {1, 2}, "`set`"),
        ("Map<List<Item>>", {"a b": [{"id": "1"}]}, 'at `["a b"][0].id`: expected Int'),
        ("Item", {"ID": 1}, "needs the field `id`; it has `ID`"),
        ("Item", 3, "expected Item"),
        ("File", "", "empty path"),
    ],
)
def test_refuses(type, value, message):
    with pytest.raises(Mismatch) as raised:
        conform(type, value)
    assert message in str(raised.value)


@pytest.mark.parametrize("type", ["Json", "Tree"])
def test_refuses_a_value_that_holds_itself(type):
    tree = {"children": []}
    tree["children"].append(tree)
    with pytest.raises(Mismatch, match="holds itself"):
        conform(type, tree)


def test_text_that_is_held_many_times_counts_each_time():
    with pytest.raises(Mismatch, match="characters of text"):
        conform("List<Text>", ["a" * 1_000_000] * 1000)
    assert all(conform("Text", text) for text in ["a" * 1_000_000] * 1000)


def test_paths_need_not_exist(tmp_path):
    file = tmp_path / "é a.txt"
    tree = TYPES.resolve("Tree")
    value = conformer(tree)({"children": [{"children": [], "file": file}]})
    assert list(paths_in(value, tree)) == [str(file)]
    assert to_python(tree)(value)["children"][0]["file"] == file
    assert Literals().conform("later.txt", TYPES.resolve("File")) == "later.txt"


@pytest.mark.parametrize("type", ["Nope", "List<", "chan<Int>"])
def test_a_graph_refuses_a_bad_field_type(type):
    with pytest.raises(ParseError):
        GraphTypes({"R": {"a": Port(type=type)}})


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.sampled_from(["", "é", 0.5])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("abc"), inner)))
def test_json_is_copied_unchanged(value):
    for copy in conform("Json", [value])[0], to_python(TYPES.resolve("Json"))(value):
        assert repr(copy) == repr(value)
        assert copy is not value or not isinstance(value, list | dict)
