import pytest

from driving import here
from pipec_model.errors import PipecError
from pipec_runtime.history import log_search
from pipec_runtime.store.runs import find_run

LINES = [f"line {n} {'é' * (n % 7)}" for n in range(200)]


@pytest.fixture
def read(project, monkeypatch):
    """Reads all pages from one end. Blocks are so small that many lines meet their edges."""
    project.write("lines.txt", "\n".join(LINES))
    project.run(r"""
        task Print { shell r'cat lines.txt; printf "1%%\r100%%\r\n\033[1mBo\033[0mld\n\nno end"' }
        task Quiet { shell 'true' }
        task Break { python "raise ValueError('line of a traceback')" }
        pipeline Main { use Print -> Quiet use Quiet -> Break }
    """)
    monkeypatch.setattr(log_search, "BLOCK_BYTES", 331)

    def all_pages(search="", limit=1000, step=None, after=None):
        found, before = [], None
        with here().store() as store:
            while True:
                page = log_search.search_logs(store, find_run(store, "last"), step, search, before, after, limit)
                assert len(page.lines) <= limit
                found = found + page.lines if after else page.lines + found
                before, after = (None, page.after) if after else (page.before, None)
                if not (before or after):
                    return [line.text for line in found]

    return all_pages


def test_pages_from_either_end_give_each_line_once(read, monkeypatch):
    whole = read()
    assert whole[:204] == [*LINES, "100%", "\x1b[1mBo\x1b[0mld", "", "no end"] and "ValueError" in whole[-1]
    monkeypatch.setattr(log_search, "MOST_BYTES_SEARCHED", 700)
    for limit in (3, 1000):
        for after in (None, "start"):
            assert read(limit=limit, after=after) == whole
            assert read("LINE 3", limit, after=after) == [line for line in whole if "line 3" in line]


def test_a_search_sees_through_colours_and_keeps_to_its_step(read):
    assert read("bold") == ["\x1b[1mBo\x1b[0mld"]
    assert "traceback" in read("line", step="Break")[-1] and read(step="Quiet") == []
    with pytest.raises(PipecError, match="a position from an earlier reply"):
        read(after="1.2")
