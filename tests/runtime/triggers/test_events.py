"""Webhooks, files and run events, from their sources into the queues."""

import hashlib
import hmac
import json
import os
import time
from contextlib import closing
from pathlib import Path

import pytest

import pipec
from driving import here, until
from pipec.api.triggers import clear_queues
from pipec_runtime.store import firings, run_events, triggers
from pipec_runtime.triggers import queues
from pipec_runtime.triggers.file_arrivals import FileArrivals
from pipec_runtime.triggers.file_watcher import Pattern
from pipec_runtime.triggers.recovery import announce_interruptions
from pipec_runtime.triggers.webhooks import Credentials, Webhooks

KEY = "k3Y-of-the-hook"
HOOK = 'on webhook "w" secret "HOOK_KEY" when event.data.go key event.data.id run Log with word = event.data.id\n'


@pytest.fixture
def hook(rig, monkeypatch):
    monkeypatch.setenv("HOOK_KEY", KEY)
    (queue,), webhooks = rig.serve(HOOK), Webhooks(rig.server)
    webhooks.arm([queue.served_trigger])

    def send(id="a", go=True, name="w", bearer=KEY, signed_with=None):
        body = json.dumps({"id": id, "go": go}).encode()
        signature = "" if signed_with is None else hmac.new(signed_with.encode(), body, hashlib.sha256).hexdigest()
        credentials = Credentials(f"Bearer {bearer}".encode(), f"sha256={signature}".encode())
        try:
            return webhooks.receive(name, credentials, body)[0].status
        except pipec.PipecError as refusal:
            return refusal.code, refusal.message

    return queue, send


def test_a_sender_without_the_secret_learns_nothing_and_leaves_nothing(rig, hook, monkeypatch):
    queue, send = hook
    refusals = [send(bearer="é"), send(bearer=KEY[:-1]), send(bearer="", signed_with="other"), send(name="unknown")]
    monkeypatch.setenv("HOOK_KEY", " ")
    refusals += [send(bearer=""), send(bearer="", signed_with="")]
    assert len(set(refusals)) == 1 and refusals[0][0] == "token_invalid"
    assert rig.history(queue) == []


def test_a_trigger_that_ignores_a_webhook_does_not_hide_that_another_could_not_take_it(rig, monkeypatch):
    monkeypatch.setenv("HOOK_KEY", KEY)
    served, webhooks = rig.serve(HOOK.replace("when ", "when !") + HOOK), Webhooks(rig.server)
    webhooks.arm(queue.served_trigger for queue in served)

    def refusal(body):
        with pytest.raises(pipec.PipecError) as raised:
            webhooks.receive("w", Credentials(f"Bearer {KEY}".encode(), b""), body)
        return raised.value.code

    assert refusal(b'{"go": true}') == "input_invalid"
    triggers.switch_one(rig.store, served[1].id, False, (), 0.0)
    assert refusal(b'{"go": true, "id": "a"}') == "server_busy"


def test_when_comes_before_key_and_a_key_lasts_thirty_days(rig, hook, monkeypatch):
    queue, send = hook
    assert [send(go=False), send(), send(bearer="", signed_with=KEY)] == ["ignored", "queued", "ignored"]
    assert [send(id=7)[0], send(id=KEY)[0], send(go="yes")[0]] == ["input_invalid"] * 3
    assert KEY not in str(rig.history(queue))
    monkeypatch.setattr(triggers, "KEY_SECONDS", 0)
    assert send() == "queued"


def test_a_full_queue_does_not_use_up_the_key(rig, hook, monkeypatch):
    monkeypatch.setattr(queues, "MAX_QUEUED", 1)
    queue, send = hook
    assert [send("a"), send("b")[0], send("a")] == ["queued", "server_busy", "ignored"]
    assert clear_queues(here(), Path("main.pipe")).cleared == 1
    assert send("b") == "queued"
    assert rig.statuses(queue) == ["dropped", "dropped", "ignored", "queued"]


def test_ignored_events_do_not_push_the_others_out_of_the_history(rig, hook, monkeypatch):
    monkeypatch.setattr(firings, "MAX_IGNORED_HISTORY", 1)
    queue, send = hook
    for go in True, False, False:
        send(go=go)
    firings.trim(rig.store, queue.id)
    assert rig.statuses(queue) == ["queued", "ignored"]
    assert firings.totals(rig.store, queue.id) == {"ignored": 2}


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.csv", "a.csv"),
        ("**/*.csv", "a.csv d/b.csv d/e/c.csv"),
        ("d/**", "d/b.csv d/e/c.csv"),
        ("*/b.csv", "d/b.csv"),
    ],
)
def test_searching_and_matching_agree(project, pattern, found):
    names = "a.csv", "a.txt", ".b.csv", ".git/c.csv", "d/b.csv", "d/e/c.csv"
    paths = [str(project.write(name, "")) for name in names]
    (project / "d/e/up").symlink_to("../..")
    made, expected = Pattern(project.path, pattern), {str(project / name) for name in found.split()}
    assert set(filter(os.path.isfile, made.search())) == expected
    assert {path for path in paths if path.startswith(made.root) and made.matches(path)} == expected


def turn_until(arrivals, condition):
    until(lambda: arrivals.turn(time.time()) or condition())


def test_a_file_fires_once_for_each_content(rig, project):
    (queue,) = rig.serve('on file "in/*.txt" settle 50ms run Log with word = event.data')

    def causes():
        return [each.cause for each in rig.history(queue)]

    with closing(FileArrivals(queue)) as arrivals:
        project.write("in/a.txt", "1")
        turn_until(arrivals, causes)
        project.write("in/a.txt", "1")
        project.write("in/b.txt", "1")
        turn_until(arrivals, lambda: len(causes()) >= 2)
    project.write("in/a.txt", "2")
    with closing(FileArrivals(queue)) as arrivals:
        turn_until(arrivals, lambda: len(causes()) >= 3)
    assert causes() == ["in/a.txt arrived", "in/b.txt arrived", "in/a.txt arrived"]
    # The first event's content is gone, so it must not start a second run on the new one.
    assert [each.status for each in queue.advance().values()] == ["dropped", "started"]


def test_a_link_out_of_the_served_folders_is_refused(rig, project, tmp_path_factory):
    (outside := tmp_path_factory.mktemp("outside") / "private").touch()
    (queue,) = rig.serve('on file "*.txt" settle 0s run Log with word = event.data')
    (project / "a.txt").symlink_to(outside)
    with closing(FileArrivals(queue)) as arrivals:
        turn_until(arrivals, lambda: rig.history(queue))
    assert [(each.status, "out of reach" in each.reason) for each in rig.history(queue)] == [("refused", True)]


def told(rig, queue):
    return [event.data for event in iter(lambda: run_events.take_oldest(rig.store, queue.id), None)]


def test_an_outcome_is_told_once_whoever_started_the_run(rig, project):
    rig.serve("")
    assert project.run(inputs={"word": "bad"}, pipeline="Picky").status == "failed"
    failed, completed = rig.serve("on failed Picky run Asking\non completed Picky run Asking")
    project.write("other.pipe", (project / "main.pipe").read_text())
    pipec.run("other.pipe", {"word": "bad"}, pipeline="Picky")
    run = pipec.run(pipec.build("main.pipe", pipeline="Picky"), {"word": "bad"})
    (event,) = told(rig, failed)
    assert (event["run_id"], event["error"]["step"], event["question"]) == (run.run_id, "Check", None)
    (project / "mended").touch()
    pipec.retry(run.run_id)
    assert (told(rig, failed), [each["error"] for each in told(rig, completed)]) == ([], [None])


def test_an_imported_pipeline_is_watched_under_its_own_name(rig, project):
    project.write("lib/jobs.pipe", "task Work {}\npipeline Job { use Work }")
    (queue,) = rig.serve('import Job as J from "lib/jobs.pipe"\non completed J run Asking')
    pipec.run("lib/jobs.pipe")
    assert [each["pipeline"] for each in told(rig, queue)] == ["Job"]


def test_each_question_and_interruption_is_told_once(rig, project):
    waiting, interrupted = rig.serve(
        'on waiting Asking run Log with word = event.data.question\non interrupted Asking run Log with word = ""'
    )
    run = project.run(pipeline="Asking").run_id
    pipec.resume(run)
    pipec.answer(run, value=True)
    assert [each["question"] for each in told(rig, waiting)] == ["First?", "Second?"]
    # This is what a process that dies leaves.
    rig.store.write("UPDATE runs SET status = 'running'")
    announce_interruptions(rig.store, 1.0)
    announce_interruptions(rig.store, 2.0)
    assert [each["run_id"] for each in told(rig, interrupted)] == [run]
