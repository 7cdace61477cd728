import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipec
from pipec_runtime.history import queries
from pipec_runtime.store import Store, database, ownership
from pipec_runtime.store.deltas import delta_from

ECHO = """
    task Echo(text: Text) -> Text { python "return text" }
    pipeline Main(text: Text) -> Text { use input -> Echo use Echo -> output }
"""


def test_a_start_is_committed_before_the_step_acts_and_a_result_before_it_is_used(project):
    project.write(
        "look.py",
        """
        import sqlite3

        def statuses():
            return dict(sqlite3.connect(".pipec/runs.sqlite").execute("SELECT id, status FROM steps"))
        """,
    )
    run = project.run("""
        task First {}
        task Look -> Map<Text> { python from "look:statuses" }
        pipeline Main -> Map<Text> { use First -> Look use Look -> output }
    """)
    assert run.outputs == {"value": {"First": "completed", "Look": "running"}}


def test_a_large_value_is_stored_once_and_read_back_whole(project):
    text = "long " * 100_000
    project.run(ECHO, {"text": text})
    with Store(project / ".pipec") as store:
        (step,) = queries.show_run(store, "last").steps
        assert store.query("SELECT count(*) FROM large_values") == [(1,)]
    assert (step.arguments, step.result) == ({"text": text}, {"value": text})


APPENDING = {
    "state": """
        state rows: List<Text> = []
        task Add(n: Int) -> Int { set state.rows = state.rows + [string(n) + PAD] return n }
        pipeline Main { for n in lists.range(600) { use Add(n) } }
    """,
    "a record that a while carries": """
        type Page { n: Int = 0, rows: List<Text> = [] }
        while Pages(page: Page = {}) -> Page { condition page.n < 600 limit 600 }
        task Add(page: Page) -> Page { return {"n": page.n + 1, "rows": page.rows + [string(page.n) + PAD]} }
        pipeline Main { use Add(Pages.start) -> Pages.end }
    """,
}


@pytest.mark.parametrize("where", APPENDING)
def test_a_list_that_grows_in_a_loop_is_stored_as_its_changes(project, where):
    project.run(f'let PAD = "{"." * 100}"\n{APPENDING[where]}')
    rows = [f"{n}{'.' * 100}" for n in range(600)]
    with Store(project / ".pipec") as store:
        ((stored,),) = store.query("SELECT total(length(value)) FROM large_values")
        shown = queries.show_run(store, "last")
        alone = queries.show_run(store, "last", shown.steps[450].id).steps[0]
    assert stored < 10 * len("".join(rows))
    if where == "state":
        assert (shown.state, alone.read) == ({"rows": rows}, {"state.rows": rows[:449]})
    else:
        assert [step.result["value"]["rows"] for step in shown.steps[1:]] == [rows[: n + 1] for n in range(600)]
        assert alone.arguments == {"page": {"n": 449, "rows": rows[:449]}}


@given(*[st.binary(max_size=40)] * 4, st.binary(min_size=1, max_size=30), st.integers(0, 200))
def test_a_delta_gives_the_value_back(old_head, old_tail, head, tail, unit, times):
    base, data = old_head + unit * times + old_tail, head + unit * times + tail
    if delta := delta_from(base, data):
        assert delta.applied_to(base) == data
    assert delta or len(unit) * times < 1000


def test_runs_in_one_second_get_different_ids(project):
    assert len({project.run(ECHO, {"text": ""}).run_id for _ in range(4)}) == 4


def test_reading_and_being_refused_make_no_store(project):
    with pytest.raises(pipec.PipecError, match="needs `text: Text`"):
        project.run(ECHO)
    with Store(project / ".pipec") as store:
        assert queries.list_runs(store) == []
    assert not (project / ".pipec").exists()


def test_a_newer_store_is_refused(project):
    project.run(ECHO, {"text": ""})
    with closing(sqlite3.connect(project / ".pipec/runs.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(pipec.PipecError, match=r"a newer pipec wrote it \(format 99") as refusal:
        project.run(ECHO, {"text": ""})
    assert refusal.value.code == "store_unavailable"


def test_an_older_store_is_brought_up_to_date_whole_or_not_at_all(project, monkeypatch):
    run = project.run(ECHO, {"text": ""})
    monkeypatch.setattr(database, "FORMATS", shutil.copytree(database.FORMATS, project / "formats"))
    monkeypatch.setattr(database, "VERSION", database.VERSION + 1)
    script = f"formats/{database.VERSION}.sql"
    project.write(script, "ALTER TABLE runs ADD COLUMN colour TEXT; DELETE FROM missing;")
    with pytest.raises(pipec.PipecError, match="no such table"), Store(project / ".pipec") as store:
        queries.list_runs(store)
    project.write(script, "ALTER TABLE runs ADD COLUMN colour TEXT;")
    with Store(project / ".pipec") as store:
        assert store.query("SELECT id, colour FROM runs") == [(run.run_id, None)]
        assert store.query("PRAGMA user_version") == [(database.VERSION,)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a lock to a descriptor")
def test_commits_outlast_a_step_that_reads_the_store_s_files(project):
    def seen_by_another_process():
        look = "import sqlite3; db = sqlite3.connect('.pipec/runs.sqlite'); print(*db.execute('SELECT * FROM stops'))"
        return subprocess.check_output([sys.executable, "-S", "-c", f"{look}; db.close()"], text=True).strip()

    with Store(project / ".pipec") as store:
        store.write("INSERT INTO stops VALUES (1, NULL, 'early')")
        shutil.copytree(".pipec", "backup")
        assert seen_by_another_process() == "(1, None, 'early')"
        store.write("UPDATE stops SET by = 'late'")
        assert seen_by_another_process() == "(1, None, 'late')"
    assert not (project / ".pipec/runs.sqlite-wal").exists()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_keep_a_run_owned(project):
    store, (reader, writer) = Store(project / ".pipec"), os.pipe()
    with ownership.claim(store, "run"):
        if not (child := os.fork()):
            os._exit(len(os.read(reader, 1)))
    lock = ownership.claim(store, "run", patience=10)
    os.write(writer, b".")
    os.waitpid(child, 0)
    assert lock is not None
    lock.close()


def test_a_value_that_sqlite_cannot_hold_is_refused_with_advice(project):
    with Store(project / ".pipec") as store, pytest.raises(pipec.PipecError, match=r"too large.*as a File"):
        store.write("INSERT INTO large_values (run, digest, value) VALUES (1, '', zeroblob(?))", 2**31)
