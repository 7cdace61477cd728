import sqlite3
from contextlib import closing

import pytest

import pipec
from pipec_runtime import history
from pipec_runtime.store import Store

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
        (step,) = history.show_run(store, "last").steps
        assert store.query("SELECT count(*) FROM large_values") == [(1,)]
    assert (step.arguments, step.result) == ({"text": text}, {"value": text})


def test_runs_in_one_second_get_different_ids(project):
    assert len({project.run(ECHO, {"text": ""}).run_id for _ in range(4)}) == 4


def test_reading_and_being_refused_make_no_store(project):
    with pytest.raises(pipec.PipecError, match="needs `text: Text`"):
        project.run(ECHO)
    with Store(project / ".pipec") as store:
        assert history.list_runs(store) == []
    assert not (project / ".pipec").exists()


def test_a_newer_store_is_refused(project):
    project.run(ECHO, {"text": ""})
    with closing(sqlite3.connect(project / ".pipec/runs.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(pipec.PipecError, match=r"a newer pipec wrote it \(format 99") as refusal:
        project.run(ECHO, {"text": ""})
    assert refusal.value.code == "store_unavailable"
