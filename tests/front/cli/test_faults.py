import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from driving import COMMAND
from pipec_runtime.store import database

MAIN = "task One -> Int { return 1 }\npipeline Main -> Int { use One -> output }"
DATABASE = Path(".pipec/runs.sqlite")


def with_room_for(size, *arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run([COMMAND, *arguments], preexec_fn=limit, env=environment, capture_output=True, text=True)


def another_programs(version):
    DATABASE.unlink()
    with closing(sqlite3.connect(DATABASE)) as connection:
        connection.executescript(f"CREATE TABLE songs (title); PRAGMA user_version = {version}")


def newer():
    with closing(sqlite3.connect(DATABASE)) as connection:
        connection.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda: DATABASE.write_bytes(b"garbage " * 1000), "damaged"),
        (lambda: os.truncate(DATABASE, 6000), "damaged"),
        (lambda: os.truncate(DATABASE, 0), "damaged"),
        (lambda: another_programs(0), "another program's"),
        (lambda: another_programs(1), "another program's"),
        (newer, "newer pipec"),
    ],
)
def test_a_spoilt_store_is_refused_and_left_alone(project, command, spoil, words):
    project.run(MAIN)
    spoil()
    before = DATABASE.read_bytes()
    for arguments in (["run", "main.pipe"], ["runs", "list"], ["runs", "clear", "--all"]):
        error = command(*arguments, "--json").json["error"]
        assert error["code"] == "store_unavailable" and words in error["message"]
    assert DATABASE.read_bytes() == before and len(os.listdir(".pipec/runs")) == 1


def test_a_file_in_the_place_of_the_store(project, command):
    project.write("main.pipe", MAIN)
    project.write(".pipec", "mine")
    assert "is not a folder" in command("run", "main.pipe").err
    assert "is not a folder" in command("runs", "list").err


def test_a_locked_store_can_be_read_but_not_written(project, command, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    project.run(MAIN)
    with closing(sqlite3.connect(DATABASE)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "keeps it locked" in command("run", "main.pipe").err
        assert len(command("runs", "list", "--json").json["runs"]) == 1
    assert command("run", "main.pipe").status == 0


@pytest.mark.skipif(os.geteuid() == 0, reason="permissions do not bind root")
def test_a_read_only_store(project, command):
    project.run(MAIN)
    DATABASE.chmod(0o444)
    assert "a folder that you can write" in command("run", "main.pipe").err
    assert len(command("runs", "list", "--json").json["runs"]) == 1


@pytest.mark.parametrize("size", [0, 40_000])
def test_a_disk_that_is_full_at_the_start(project, size):
    project.write("main.pipe", MAIN)
    ended = with_room_for(size, "run", "main.pipe")
    assert ended.returncode == 2 and "full" in ended.stderr and ended.stderr.count("\n") == 1
    assert project.run().status == "completed"


def test_a_disk_that_fills_up_leaves_a_run_that_resumes(project, command):
    project.write(
        "main.pipe",
        """
        map Each(items: List<Int>) -> List<Int> {}
        task Note(n: Int) -> Int { shell 'echo $n >> seen; echo $n' idempotent }
        pipeline Main(items: List<Int>) -> List<Int> {
            use input -> Each  use Each.item -> Note  use Note -> Each.end  use Each.done -> output
        }
        """,
    )
    items = list(range(60))
    ended = with_room_for(400_000, "run", "main.pipe", "-i", f"items={items}")
    assert ended.returncode == 2 and "full" in ended.stderr and "pipec resume" in ended.stderr
    assert "Traceback" not in ended.stderr and project.lines("seen")
    assert command("runs", "show", "--json").json["status"] == "interrupted"
    assert command("resume", "last", "--json").json["outputs"] == {"value": items}
    assert len(project.lines("seen")) <= len(items) + 1


def test_a_log_that_cannot_grow_fails_its_step(project):
    project.write(
        "main.pipe", "task Say -> Int { shell 'seq 200000 >&2; echo 1' }\npipeline Main -> Int { use Say -> output }"
    )
    ended = with_room_for(400_000, "run", "main.pipe")
    assert ended.returncode == 1 and "cannot write its log" in ended.stderr and "Traceback" not in ended.stderr


def test_a_run_ends_when_its_store_is_deleted(project, command):
    project.write(
        "main.pipe",
        """
        task Tidy { shell 'rm -r .pipec' }
        task Next { shell 'touch went-on' }
        pipeline Main { use Tidy -> Next }
        """,
    )
    ended = command("run", "main.pipe")
    assert ended.status == 2 and "deleted" in ended.err and "resume" not in ended.err
    assert not (project / "went-on").exists()


def test_a_deleted_step_file_is_named_with_the_way_to_make_it_again(project, command):
    run = project.run("""
        task Make -> File { python "import pipec; (made := pipec.context().dir / 'a').touch(); return made" }
        task Ok -> Bool { ask "Go on?" }
        task Use(file: File, ok: Bool) { shell 'cat "$file"' }
        pipeline Main { use Make -> Use.file  use Make.ok -> Ok.after  use Ok -> Use.ok }
    """)
    (made,) = command("runs", "files", "--json").json["files"]
    shutil.rmtree(Path(made["path"]).parent)
    error = command("answer", "last", "--value", "true", "--json").json["error"]
    assert error["code"] == "output_missing" and f"retry {run.run_id} --from" in error["message"]


def test_runs_started_together_on_a_new_store_all_succeed(project, command):
    project.write("main.pipe", MAIN)
    processes = [project.start("run", "main.pipe") for _ in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
    assert [run["status"] for run in command("runs", "list", "--json").json["runs"]] == ["completed"] * 8
