import pytest

from pipec_model.values import conform
from pipec_model.values.conform import Mismatch, conformer
from pipec_model.values.types import INT, ListOf, MapOf

TABLES = MapOf(ListOf(INT))


def test_a_long_list_that_recurs_is_checked_once():
    shared, check = list(range(5000)), conformer(TABLES, unchanging=True)
    first, second = check({"a": shared}), check({"b": shared, "c": [1]})
    assert first["a"] is second["b"] and second == {"b": shared, "c": [1]}


def test_a_list_that_may_change_is_checked_each_time():
    own, check = list(range(5000)), conformer(TABLES)
    check({"a": own})
    own.append("six")
    with pytest.raises(Mismatch):
        check({"a": own})


def test_a_known_list_still_counts_towards_the_limit(monkeypatch):
    monkeypatch.setattr(conform, "MAX_ELEMENTS", 12_000)
    shared, check = list(range(5000)), conformer(TABLES, unchanging=True)
    with pytest.raises(Mismatch, match="more than 12,000 elements"):
        check(dict.fromkeys("abc", shared))
