import pytest
from hypothesis import given
from hypothesis import strategies as st
from pygments.lexers import get_lexer_for_filename
from pygments.token import Token

from driving import ROOT

SOURCES = [*sorted((ROOT / "samples").rglob("*.pipe")), ROOT / "tests" / "editors" / "keywords.pipe"]
PIECES = [
    "python ",
    "shell ",
    "template ",
    "html ",
    '"""',
    "'''",
    *"\"'r\\\n{}%#$(<é1. ",
    "//",
    "use ",
    "{{",
    "<script>",
]


@pytest.fixture(scope="module")
def lexer():
    return get_lexer_for_filename("main.pipe", stripnl=False)


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_a_sample_has_no_error_token_and_loses_no_text(lexer, path):
    source = path.read_text(encoding="utf-8")
    tokens = list(lexer.get_tokens(source))

    assert [text for kind, text in tokens if kind in Token.Error] == []
    assert "".join(text for _, text in tokens) == source


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_half_written_text_is_kept(lexer, source):
    assert "".join(text for _, text in lexer.get_tokens(source + "\n")) == source + "\n"
