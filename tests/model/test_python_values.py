"""Everyday Python results, in the run's process and as they come back from an environment."""

import json
from collections import deque
from datetime import date, time
from decimal import Decimal
from math import nan
from uuid import UUID

import pytest
from pydantic import BaseModel

from pipec_model.graph.nodes import Port
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.conform import Mismatch, conformer
from pipec_runtime.stages.python import guest

TYPES = GraphTypes({"Totals": {"north": Port(type="Int")}})


class Series:
    def __init__(self, index, values):
        self.index, self._values = index, values

    def tolist(self):
        return self._values

    def to_dict(self):
        return dict(zip(self.index, self._values, strict=True))


class Sale(BaseModel):
    day: date
    price: Decimal


class NAType:
    pass


@pytest.fixture(params=["here", "from an environment"])
def conform(request):
    def conform(type, value):
        if request.param != "here":
            value = guest.decode(json.dumps(guest.encode(value)))
        return conformer(TYPES.resolve(type))(value)

    return conform


@pytest.mark.parametrize(
    ("type", "value", "expected"),
    [
        ("List<Text>", [date(2026, 3, 4), time(5, 6), Decimal("1.10")], ["2026-03-04", "05:06:00", "1.10"]),
        ("Text", UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        ("Float", Decimal("0.1"), 0.1),
        ("Int", Decimal("12.00"), 12),
        ("List<Text?>", ["a", nan, NAType()], ["a", None, None]),
        ("Json", {"cell": NAType(), "keys": {"a": 1}.keys()}, {"cell": None, "keys": ["a"]}),
        ("List<List<Int>>", [range(2), deque([3])], [[0, 1], [3]]),
        ("Json", Sale(day=date(2026, 3, 4), price=Decimal("2.5")), {"day": "2026-03-04", "price": 2.5}),
        ("Json", Series(["north"], [3]), {"north": 3}),
        ("Totals", Series(["north"], [3]), {"north": 3}),
        ("List<Int>", Series(["north"], [3]), [3]),
        ("Json", Series([4, 9], [3, 5]), [3, 5]),
    ],
)
def test_it_converts(conform, type, value, expected):
    assert conform(type, value) == expected


@pytest.mark.parametrize(
    ("type", "value", "problem"),
    [
        ("Float", nan, "an optional type"),
        ("Int", Decimal("1.5"), "expected Int"),
        ("Json", Decimal("12345678901234567890.01"), "no JSON number is exactly"),
        ("Json", Series(["a", "a"], [1, 2]), "same label twice"),
        ("Json", Series([date(2026, 3, 4)], [1]), "keys of a map must be Text"),
    ],
)
def test_it_fails_where_meaning_would_be_lost(conform, type, value, problem):
    with pytest.raises(Mismatch, match=problem):
        conform(type, value)
