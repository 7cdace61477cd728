"""Kills at every commit and every change to the disk, a disk that fills, and a migration that is killed."""

import errno
import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import pytest

import pipec
from disks import tree
from driving import ROOT
from pipec.api import cleanup
from pipec.project import Project
from pipec_runtime.history import queries

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
# Trying every moment takes minutes. PIPEC_TEST_STRIDE=1 does so.
STRIDE = int(os.environ.get("PIPEC_TEST_STRIDE", "47"))

WORK = """
    import pipec

    def make():
        (folder := pipec.context().dir / "folder").mkdir()
        (folder / "large").write_text("x" * 40_000)
        (folder / "small").write_text("y")
        (folder / "link").symlink_to("small")
        return folder

    def join(folder):
        path = pipec.context().dir / "joined"
        path.write_text((folder / "large").read_text() + (folder / "link").read_text())
        return path

    def end(joined, n):
        (path := pipec.context().dir / "end").write_text(joined.read_text()[-n:])
        return path
"""
SOURCE = """
    task Make -> Dir { python from "work:make" cache }
    task Join(folder: Dir) -> File { python from "work:join" cache temp }
    task End(joined: File, n: Int) -> File { python from "work:end" cache }
    pipeline Work(n: Int) -> (folder: Dir, end: File) {
        use Make use Join(Make) use End(Join, n) return {"folder": Make, "end": End}
    }
"""
CALL = """
    pipeline Main(n: Int) -> (folder: Dir, end: File) { use Work(n) return {"folder": Work.folder, "end": Work.end} }
"""
FOLDER = {"folder": True, "folder/large": "x" * 40_000, "folder/small": "y", "folder/link": "-> small"}
CHANGES = {f"os.{name}" for name in ("link", "symlink", "rename", "remove", "rmdir", "mkdir", "utime", "chmod")}


def in_a_child(work, moment, fault):
    """Do the work, and call `fault` before that commit or change to the disk. False if there are fewer."""
    if child := os.fork():
        return {0: False, 9: True}[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]
    count, connect, reached = itertools.count(1), sqlite3.connect, []

    def tick(event):
        if next(count) >= moment:
            reached.append(True)
            fault(event)

    def audit(event, arguments):
        if event in CHANGES or (event == "open" and (arguments[2] or 0) & os.O_CREAT):
            tick(event)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)

        def before(statement):
            if "COMMIT" in statement or (statement.startswith("INSERT") and not connection.in_transaction):
                tick("commit")

        connection.set_trace_callback(before)
        return connection

    sqlite3.connect, sys.dont_write_bytecode = traced, True
    sys.addaudithook(audit)
    try:
        work()
        os._exit(9 if reached else 0)
    except BaseException:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(1)


def die(_):
    os._exit(9)


def run(n):
    return pipec.run("main.pipe", {"n": n}, output_dir="out")


def see_through(n, runs_before):
    """As a user would: carry the run on if it was recorded, and else start it again."""
    with Project.at().store() as store:
        runs = queries.list_runs(store)
    if len(runs) > runs_before and runs[0].status != "completed":
        return (pipec.retry if runs[0].status == "failed" else pipec.resume)("last", output_dir="out")
    return run(n)


def written_to():
    return filter(None, (".pipec", "out", os.environ.get("PIPEC_WORK_DIR")))


def strays():
    names = [path.name for folder in written_to() for path in Path(folder).rglob("*")]
    return [name for name in names if name == "joined" or name.startswith("draft-") or name.endswith((".temp", ".tmp"))]


@pytest.fixture(
    params=[
        "a first run",
        "a run that shares, copies and makes again",
        "the same with a shared tree",
        "the same inside a call",
        "the same after a move to another file system",
    ]
)
def fresh(request, project, monkeypatch):
    """Gives a function that sets the scene, and gives the runs that came before."""
    project.write("work.py", WORK)
    project.write("main.pipe", SOURCE + CALL * ("call" in request.param))
    if "tree" in request.param:
        monkeypatch.setattr("pipec_runtime.cache.entries.HUGE", 3)
    elsewhere = request.getfixturevalue("other_file_system") if "move" in request.param else None

    def set_up():
        for folder in written_to():
            shutil.rmtree(folder, ignore_errors=True)
        monkeypatch.delenv("PIPEC_WORK_DIR", raising=False)
        earlier = [] if "first" in request.param else [run(1)]
        if elsewhere:
            monkeypatch.setenv("PIPEC_WORK_DIR", f"{elsewhere}/work")
        return earlier

    return set_up


def check(earlier, moment):
    assert see_through(2, len(earlier)).status == "completed", moment
    assert (tree("out"), strays()) == (FOLDER | {"end": "xy"}, []), moment
    for each in earlier:
        assert tree(each.outputs["folder"])["large"] == FOLDER["folder/large"], moment
    assert run(2).status == "completed" and tree("out") == FOLDER | {"end": "xy"}, moment


def test_a_kill_at_any_moment(fresh):
    for moment in itertools.count(1, STRIDE):
        earlier = fresh()
        if not in_a_child(lambda: run(2), moment, die):
            break
        check(earlier, moment)
    assert moment > 40


def test_a_disk_that_fills_at_any_moment(fresh):
    """From that moment on, nothing new can be made, though things can be removed."""

    def fill(event):
        if event in ("open", "os.link", "os.symlink", "os.mkdir"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def work():
        with suppress(pipec.PipecError):
            run(2)

    for moment in itertools.count(5, STRIDE):
        earlier = fresh()
        if not in_a_child(work, moment, fill):
            break
        check(earlier, moment)
    assert moment > 40


def test_a_clearing_that_is_killed_spoils_no_other_run(project):
    project.write("work.py", WORK)
    project.write("main.pipe", SOURCE)
    here = Project.at()

    def clear():
        cleanup.clear_cache(here, None)
        cleanup.clear_runs(here, None, None)

    for moment in itertools.count(1, STRIDE // 4 or 1):
        shutil.rmtree(".pipec", ignore_errors=True)
        kept = [run(2), run(2)][1]
        cleanup.keep_run(here, kept.run_id, None, True)
        if not in_a_child(clear, moment, die):
            break
        assert run(2).status == "completed" and tree(kept.outputs["folder"])["large"] == FOLDER["folder/large"]
        clear()
        assert (os.listdir(".pipec/runs"), os.listdir(".pipec/cache")) == ([kept.run_id], [])
    assert moment > 10


def test_a_released_store_survives_a_kill_in_its_migration(project):
    def migrate(moment):
        count, connect = itertools.count(1), sqlite3.connect

        def traced(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.set_trace_callback(lambda _: next(count) == moment and die(None))
            return connection

        sqlite3.connect = traced
        with Project.at().store() as store:
            store.work_folders()

    subprocess.run(["tar", "-xzf", ROOT / "tests/promises/releases/0.1.0/project.tar.gz"], check=True)
    # Each kill leaves the store as it was, so the next one tries the same store.
    for moment in itertools.count(1):
        if not in_a_child(lambda moment=moment: migrate(moment), float("inf"), die):
            break
    assert moment > 10
    assert [each.status for each in pipec.runs()] == ["interrupted", "waiting", "completed"]
    started = pipec.run("main.pipe")
    assert {step.id for step in started.steps if step.reused} == {"Read", "Print"}
