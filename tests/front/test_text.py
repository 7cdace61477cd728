import json

from hypothesis import given
from hypothesis import strategies as st

from pipec.render.text import harmless, shortened, value_text


@given(st.recursive(st.text() | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_the_start_of_a_value_is_that_of_its_json(value):
    assert value_text(value, 12) == harmless(shortened(json.dumps(value, ensure_ascii=False), 12))


def test_a_value_is_encoded_only_as_far_as_it_is_shown():
    assert value_text([*range(100), object()], 12) == "[0, 1, 2, 3…"
