import subprocess
import sys
from importlib.resources import files

import pytest
from lark import Lark, Tree

from driving import ROOT
from pipec_grammar import user_cache
from pipec_grammar.parser import machine
from pipec_grammar.parser.parse import parse_file
from pipec_grammar.parser.tables import END
from pipec_grammar.source import Source
from pipec_grammar.tokens import Token


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "pipec" / "compiler"


def test_the_machine_builds_what_lark_would(monkeypatch):
    class Trees:
        def __getattr__(self, name):
            return lambda *parts: Tree(name, list(parts))

    fed, feed = [], machine.Machine.feed
    with monkeypatch.context() as patch:
        patch.setattr(machine.Machine, "feed", lambda *given: fed.append(given[4]) or feed(*given))
        for path in ROOT.glob("samples/**/*.pipe"):
            parse_file(Source("", path.read_text("utf-8")))
    monkeypatch.setattr(machine, "SyntaxBuilder", Trees)
    grammar = "\n".join(files("pipec_grammar.parser").joinpath(f"{each}.lark").read_text() for each in ("pipe", "cel"))
    lark, ours = Lark(grammar, parser="lalr", start="declaration", keep_all_tokens=True), machine.Machine("declaration")
    theirs, stack, values = lark.parse_interactive(""), [ours.start], [None]
    assert len(fed) > 1000
    for token in (Token(each.kind, each.text, each.span, type=each.type) for each in fed):
        tree = theirs.feed_token(token)
        assert ours.feed(stack, token.type, values, token)
        if token.type == END:
            assert values[-1] == tree
            theirs, stack, values = lark.parse_interactive(""), [ours.start], [None]


def test_parsing_needs_no_cache(folder):
    folder.parent.write_text("in the way")
    code = "from pipec_grammar.parser.tables import load_tables; assert load_tables().rules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_damaged_file_counts_as_absent(folder):
    user_cache.write("a", b"some data")
    assert user_cache.read("a") == b"some data"
    whole = (folder / "a").read_bytes()
    for damaged in (b"", whole[:-1], whole.replace(b"some", b"sane")):
        (folder / "a").write_bytes(damaged)
        assert user_cache.read("a") is None


def test_a_folder_that_others_can_write_is_not_used(folder):
    user_cache.write("a", b"data")
    folder.chmod(0o777)
    user_cache.write("b", b"data")
    assert user_cache.read("a") is None
    assert [each.name for each in folder.iterdir()] == ["a"]


def test_the_folder_stays_small(folder, monkeypatch):
    monkeypatch.setattr(user_cache, "MOST_FILES", 3)
    monkeypatch.setattr(user_cache, "MOST_BYTES", 1000)
    for name in "abcde":
        user_cache.write(name, b"data")
    assert len(list(folder.iterdir())) == 3
    user_cache.write("large", b"x" * 1000)
    assert user_cache.read("large") is None
