from pathlib import Path

import pytest

import pipec
from driving import COMMAND, here, until
from pipec.api.service import Catalogue, Service
from pipec.api.state import reset_state, set_state
from pipec.api.triggers import fire, list_triggers, send_message, switch_triggers
from pipec_runtime.options import Options
from pipec_runtime.store import Store, runs
from pipec_runtime.triggers import queues, recovery
from pipec_runtime.triggers.dispatcher import Dispatcher
from pipec_runtime.triggers.server_log import Log

MAIN = Path("main.pipe")
HOLD = """
persistent state level: Int = 0
task Gate(n: Int) { wait "go" key n }
pipeline Hold(n: Int) { use input -> Gate }
task Echo(n: Int) -> Int { return n }
pipeline Quick(n: Int) -> Int { use input -> Echo; use Echo -> output }
"""


@pytest.fixture
def log():
    return []


@pytest.fixture
def serve(project, log):
    def serving(source=None):
        if source:
            project.write("main.pipe", source)
        return Service(here(), Catalogue([Path()]), log.append)

    return serving


def stored():
    with Store(Path(".pipec")) as store:
        return [(run, runs.values_of(store, run).origin.inputs) for run in reversed(runs.all_runs(store))]


def reaches(*expected):
    return until(lambda: [(inputs.get("n"), run.status) for run, inputs in stored()] == list(expected))


def send(*data):
    return [send_message(here(), "m", each)[0].status for each in data]


def logged(log, text):
    return until(lambda: any(text in line for line in log))


def test_a_queue_is_bounded_and_outlives_its_server(serve, log, monkeypatch):
    monkeypatch.setattr(queues, "MAX_QUEUED", 1)
    with serve(HOLD + 'on message "m" run Hold with n = event.data'):
        assert send(1) == ["started"]
        reaches((1, "waiting"))
        assert send(2, 3) == ["queued", "dropped"]
        logged(log, f"behind the run {stored()[0][0].id}, which is waiting")
    assert send(4) == ["no_receiver"]
    assert list_triggers(here(), MAIN).triggers[0].queued == 1
    pipec.signal("go", key=1)
    with serve():
        reaches((1, "completed"), (2, "waiting"))
    assert stored()[1][0].started_by.startswith('on message "m" run Hold, sent by ')


@pytest.mark.parametrize(
    ("overlap", "second", "outcome"),
    [
        ("drop", "dropped", [(1, "waiting")]),
        ("parallel", "started", [(1, "waiting"), (2, "waiting")]),
        ("restart", "queued", [(1, "cancelled"), (2, "waiting")]),
    ],
)
def test_a_waiting_run_overlaps(serve, overlap, second, outcome):
    with serve(HOLD + f'on message "m" run Hold with n = event.data overlap {overlap}'):
        send(1)
        reaches((1, "waiting"))
        assert send("one", 2) == ["refused", second]
        reaches(*outcome)


def test_only_real_changes_fire(serve):
    with serve(HOLD + "on change state.level run Quick with n = event.data"):
        for value in 0, 3, 3:
            set_state(MAIN, "level", value)
        reset_state(here(), MAIN)
        reaches((3, "completed"), (0, "completed"))


@pytest.mark.parametrize(
    ("action", "event"),
    [
        ("set state.level = n + 1", "change state.level"),
        (f"shell '\"{COMMAND}\" message m --data $((n + 1))'", 'message "m"'),
    ],
)
def test_a_chain_of_runs_ends(serve, log, monkeypatch, action, event):
    monkeypatch.setattr(queues, "MAX_CHAIN", 2)
    source = f"task Bump(n: Int) {{ {action} }}\npipeline Again(n: Int) {{ use input -> Bump }}\n"
    with serve(HOLD + source + f"on {event} run Again with n = event.data"):
        fire(here(), MAIN, "Again", 1)
        logged(log, "2 runs in a row")
        reaches((1, "completed"), (2, "completed"))


def test_missed_ticks_are_not_run(project, log):
    project.write("main.pipe", HOLD + 'on schedule "* * * * *" run Quick with n = 1 overlap parallel')
    catalogue, start = Catalogue([MAIN]), 1_800_000_001
    with Store(Path(".pipec")) as store:
        dispatcher = Dispatcher(queues.Server(store, Log(log.append), Options, lambda _: False, []))
        dispatcher.arm({MAIN: catalogue.files[0].served_trigger}, start)
        counts = []
        for seconds in 58, 59, 60, 3645, 3646, 3660:
            dispatcher.turn(start + seconds)
            counts.append(len(stored()))
    assert counts == [0, 1, 1, 1, 1, 2]
    reaches((1, "completed"), (1, "completed"))


def test_edits_and_switches(project, serve, log):
    with serve(HOLD):
        assert send(1) == ["no_receiver"]
        project.write("lib/quick.pipe", HOLD)
        project.write("main.pipe", 'import Quick as Q from "lib/quick.pipe"\non message "m" run Q with n = event.data')
        logged(log, "main.pipe: loaded")
        project.write("main.pipe", "pipeline {")
        logged(log, "last good version")
        switch_triggers(here(), MAIN, False)
        assert send(2) == ["no_receiver"]
        switch_triggers(here(), MAIN, True)
        assert send(3) == ["started"]
        reaches((3, "completed"))


def test_a_trigger_keeps_its_queue_and_switch_when_its_condition_or_its_neighbours_change(project, serve, log):
    def trigger(when, n):
        return f'on message "m" when {when} run Hold with n = {n}\n'

    def listed():
        return [(each.queued, each.on) for each in list_triggers(here(), MAIN).triggers]

    with serve(HOLD + trigger("event.data < 5", "event.data")):
        assert send(1, 2) == ["started", "queued"]
        switch_triggers(here(), MAIN, False, line=list_triggers(here(), MAIN).triggers[0].line)
    project.write("main.pipe", HOLD + trigger("event.data < 6", "event.data"))
    assert listed() == [(1, False)]
    with serve():
        project.write("main.pipe", HOLD + trigger("event.data > 9", "0") + trigger("event.data < 6", "event.data"))
        logged(log, "main.pipe: loaded")
        assert listed() == [(0, True), (1, False)]
        switch_triggers(here(), MAIN, True)
        reaches((1, "waiting"))
        pipec.signal("go", key=1)
        reaches((1, "completed"), (2, "waiting"))


def test_a_deadline_wakes_its_run(project, serve):
    assert project.run('task Ask -> Bool { ask "Well?" timeout 1s }\npipeline Main { use Ask }').status == "waiting"
    with serve():
        reaches((None, "failed"))
    assert stored()[0][0].attempts == 2


@pytest.mark.parametrize(("option", "why", "attempts"), [("idempotent", "died each time", 2), ("", "cut off", 1)])
def test_a_run_that_dies_is_resumed_only_while_that_is_safe(serve, log, monkeypatch, option, why, attempts):
    monkeypatch.setattr(recovery, "MAX_REVIVALS", 1)
    source = f"""
        task Die {{ python "import os; os._exit(1)" {option} }}
        pipeline Main {{ use Die }}
        on message "m" run Main overlap drop
    """
    with serve(source):
        send(None)
        logged(log, why)
        assert [(run.status, run.attempts) for run, _ in stored()] == [("interrupted", attempts)]
        assert send(None) == ["started"]


def test_data_leads_only_to_allowed_paths(project, serve):
    project.write("in/a.txt", "a")
    source = 'task T(f: File) { shell "true" }\npipeline P(f: File) { use input -> T }\n'
    with serve(source + 'on message "m" run P with f = event.data'):
        paths = "in/../main.pipe", "absent", "in/a.txt"
        firings = [send_message(here(), "m", path, within=[Path("in")])[0] for path in paths]
        reaches((None, "completed"))
    assert [each.status for each in firings] == ["refused", "refused", "started"]
    assert all("out of reach" in each.reason for each in firings[:2])


def test_one_server_holds_a_store_even_after_its_removal(serve):
    with serve(HOLD + 'on message "m" run Quick with n = event.data'):
        with pytest.raises(pipec.PipecError, match="another `pipec serve`"), serve():
            pass
        Path(".pipec").rename(".old")
        until(lambda: send(1) == ["started"])
        reaches((1, "completed"))


def test_commands(project, serve):
    with serve(HOLD + 'on message "m" run Quick with n = event.data'):
        (firing,) = project.json("fire", "main.pipe", "Quick", "--data", "1")["firings"]
        assert firing["run_id"] == stored()[0][0].id
        refused = project.command("message", "m", "--data", "true")
        assert (refused.returncode, "input `n`" in refused.stdout) == (1, True)
        with pytest.raises(pipec.PipecError, match="no trigger for `Hold`"):
            fire(here(), MAIN, "Hold")
