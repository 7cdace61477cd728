"""A process that dies at any moment loses no finished step and repeats none."""

import itertools
import os
import random
import shutil
import sqlite3
import time
import traceback
from collections import Counter

import pytest

import pipec
from driving import fates, until
from pipec_runtime.history import queries
from pipec_runtime.runs import reply, resume
from pipec_runtime.store import Store

WORK = """
    import pipec

    def note(n):
        with open("effects", "a") as effects:
            print(pipec.context().step, file=effects)
        return n
"""
EVERYTHING = """
    persistent state total: Int = 0
    task Seed -> List<Int> { python from "work:note" with n = [1, 2, 3] }
    map Each(items: List<Int>) -> List<Int> {}
    switch Parity(n: Int) { case even when n % 2 == 0 }
    task Add(n: Int) -> Int { python from "work:note" set state.total = state.total * 10 + n }
    task Broken(n: Int) -> Int { python "raise ValueError" retry 1 backoff 1ms }
    task Rescue(error: Error) -> Int { python from "work:note" with n = size(error.code) }
    pipeline Risky(n: Int) -> Int {
        use input -> Broken use Broken -> output use Broken.error -> Rescue use Rescue -> output
    }
    task Try(n: Int) -> Int { call Risky }
    task Approve(all: List<Int>) -> Int { ask "Multiply {{ all }} by?" }
    task Announce { signal "done" data state.total }
    task Hear -> Int { wait "done" }
    task Last(all: List<Int>, by: Int, heard: Int) -> Json { python from "work:note" with n = [all, by, heard] }
    pipeline Main -> Json {
        use Hear -> Last.heard
        use Seed -> Each
        use Each.item -> Parity
        use Parity.even -> Try
        use Parity.otherwise -> Add
        use Try -> Each.end
        use Add -> Each.end
        use Each.done -> Approve
        use Approve -> Announce
        use Each.done -> Last.all
        use Approve -> Last.by
        use Last -> output
    }
"""


def see_through(store):
    """Take a run from wherever it is to its end, as its user would."""
    if not queries.list_runs(store):
        pipec.run("main.pipe")
    while (run := queries.outcome_of(store, "last")).status != "completed":
        assert run.error is None
        if any(question.kind == "ask" for question in reply.open_questions(store)):
            reply.answer(store, "last", None, 7)
        resume.resume(store, "last", resume.Request(confirmed=True))
    return run


def dies_at_commit(number):
    """See a run through in a child process that dies just before that commit. False if there are fewer."""
    if child := os.fork():
        return {0: False, 9: True}[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]
    commits, connect = itertools.count(1), sqlite3.connect

    def doomed(*arguments, **options):
        connection = connect(*arguments, **options)

        def before(statement):
            is_commit = "COMMIT" in statement or (statement.startswith("INSERT") and not connection.in_transaction)
            if is_commit and next(commits) == number:
                os._exit(9)

        connection.set_trace_callback(before)
        return connection

    sqlite3.connect = doomed
    try:
        see_through(Store(".pipec"))
        os._exit(0)
    except BaseException:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(1)


def finished_steps(store):
    runs = queries.list_runs(store)
    return (
        {step for step, fate in fates(queries.outcome_of(store, "last")).items() if fate == "completed"}
        if runs
        else set()
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_crash_at_every_commit(project):
    project.write("work.py", WORK)
    project.write("main.pipe", EVERYTHING)
    with Store(".pipec") as store:
        undisturbed = see_through(store)
    assert undisturbed.outputs == {"value": [[1, 11, 3], 7, 13]}
    effects = set(project.lines("effects"))
    for number in itertools.count(1):
        shutil.rmtree(".pipec")
        os.remove("effects")
        if not dies_at_commit(number):
            break
        with Store(".pipec") as store:
            finished, before = finished_steps(store), Counter(project.lines("effects"))
            run = see_through(store)
            assert store.query("SELECT value FROM variables") == [(b"13",)]
        after = Counter(project.lines("effects"))
        assert (run.outputs, fates(run), set(after)) == (undisturbed.outputs, fates(undisturbed), effects), number
        assert all(after[step] == before[step] for step in finished), number
        assert after.total() <= len(effects) + 1, number
    assert number > 15


def test_a_process_that_is_killed_again_and_again_still_gets_there(project):
    project.write("work.py", WORK)
    project.write(
        "main.pipe",
        """
        map Each(items: List<Int> = lists.range(4000)) -> List<Int> { concurrency 2 }
        task Note(n: Int) -> Int { python from "work:note" idempotent }
        pipeline Main -> List<Int> { use Each.item -> Note use Note -> Each.end use Each.done -> output }
        """,
    )
    kills, chance = 3, random.Random(1)
    for kill in range(kills):
        seen = len(project.lines("effects"))
        process = project.start("resume", "last") if kill else project.start("run", "main.pipe")
        until(lambda seen=seen: len(project.lines("effects")) > seen)
        time.sleep(chance.random() / 100)
        process.kill()
        process.wait()
    assert pipec.resume("last").outputs == {"value": list(range(4000))}
    assert len(project.lines("effects")) <= 4000 + 2 * kills


def test_a_folder_that_was_never_committed_is_not_taken_for_a_later_step_s(project):
    source = """
        task Go -> Bool { ask "Go?" }
        task Forget -> File { shell "true" }
        pipeline Main { use Go -> Forget }
    """
    folder = project / ".pipec/runs" / project.run(source).run_id
    for number in range(2, 9):
        project.write(folder / f"{number}/out", "left by a reused step just before a crash")
    assert pipec.answer("last", value=True).error.code == "output_missing"


def test_a_run_whose_lock_was_deleted_gives_way_to_its_next_owner(project):
    project.write(
        "main.pipe",
        """
        task Slow { shell '! mkdir began || until [[ -e mails ]]; do sleep 0.02; done' idempotent }
        task Mail { shell "echo sent >> mails" }
        pipeline Main { use Slow -> Mail }
        """,
    )
    first = project.start("run", "main.pipe")
    until((project / "began").exists)
    shutil.rmtree(project / ".pipec" / "runs")
    assert project.command("resume", "last").returncode == 0
    assert first.wait(30) != 0 and project.lines("mails") == ["sent"]
