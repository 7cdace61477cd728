from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict

import pytest
from msgspec import UNSET

from pipec_model.graph.annotations import read_annotations


class Totals(TypedDict):
    count: int
    note: NotRequired[str]


class Pair(NamedTuple):
    left: float
    right: list[Path]


def annotated(**hints):
    def function(x, y=Path("a"), **others):
        pass

    function.__annotations__ = {name.removesuffix("_"): hint for name, hint in hints.items()}
    return read_annotations(function)


@pytest.mark.parametrize(
    ("hint", "type"),
    [
        (Path, "File"),
        (Annotated[Path, "Dir"], "Dir"),
        (list[int | None], "List<Int?>"),
        (dict[str, bool], "Map<Bool>"),
        (dict[str, Any], "Json"),
        (Totals, "Json"),
        (int | str, "Json"),
        (Literal["a", "b"], "Text"),
    ],
)
def test_annotations_become_types(hint, type):
    _, arguments, takes_others, _ = annotated(x=hint)
    assert str(arguments["x"].type) == type and takes_others
    assert [field.default for field in arguments.values()] == [UNSET, "a"]


@pytest.mark.parametrize(
    ("hint", "outputs"),
    [
        (None, {}),
        (dict, None),
        (Iterator[str], {"value": "List<Text>"}),
        (Totals, {"count": "Int", "note": "Text?"}),
        (Pair, {"left": "Float", "right": "List<File>"}),
    ],
)
def test_the_result_gives_the_outputs(hint, outputs):
    found = annotated(return_=hint)[3]
    assert (found and {name: str(type) for name, type in found.items()}) == outputs


def test_an_annotation_with_no_type_is_refused_by_name():
    with pytest.raises(TypeError, match=r"`bytes`.*`x`"):
        annotated(x=bytes)
