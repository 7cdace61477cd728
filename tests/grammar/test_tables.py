import pytest

from pipec_grammar.parser.tables import load_parser

load_afresh = load_parser.__wrapped__


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "pipec"


def test_tables_are_stored_once_and_replaced_when_damaged(folder):
    load_afresh()
    (stored,) = folder.iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    load_afresh()
    repaired = stored.stat()
    assert repaired.st_size > 100
    assert load_afresh().rules
    assert stored.stat().st_ino == repaired.st_ino


def test_a_folder_that_others_can_write_is_not_used(folder):
    folder.mkdir()
    folder.chmod(0o777)
    assert load_afresh().rules
    assert list(folder.iterdir()) == []


def test_no_cache_is_needed(folder):
    folder.write_text("in the way")
    assert load_afresh().rules
