"""The nightly sample against its own service, with a tick every two seconds in place of one each night."""

import itertools
import runpy
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from datetime import datetime

import pytest

import pipec
from driving import ROOT, here, until
from pipec.api.triggers import list_triggers
from serving import serving

SAMPLE = ROOT / "samples" / "nightly"
Sensors = runpy.run_path(str(SAMPLE / "sensors.py"))["Sensors"]


@pytest.fixture
def sensors(project):
    with Sensors(0, period=0.5, absurd_every=10_000) as service:
        shutil.copy(SAMPLE / "loader.py", project.path)
        source = (SAMPLE / "nightly.pipe").read_text(encoding="utf-8")
        project.write("main.pipe", source.replace("8471", str(service.server_port)).replace("0 2 *", "*/2 * * *"))
        threading.Thread(target=service.serve_forever, args=[0.05]).start()
        yield service
        service.shutdown()


def stored_ids():
    with closing(sqlite3.connect("readings.sqlite")) as database:
        return [id for (id,) in database.execute("SELECT id FROM readings ORDER BY id")]


def loaded_ticks(project):
    history = list_triggers(here(), project / "main.pipe", most=100).triggers[0].history
    return [datetime.fromisoformat(each.time).timestamp() for each in history[::-1] if each.run_status == "completed"]


def test_it_catches_up_after_its_server_was_down(project, sensors):
    with serving(project.path, None, "main.pipe"):
        killed = time.time()
    time.sleep(4)
    with serving(project.path, None, "main.pipe"):
        until(lambda: max(loaded_ticks(project), default=0) > killed + 2, seconds=90)
    until(lambda: not pipec.runs(status="running"))
    ticks, ids = loaded_ticks(project), stored_ids()
    assert ticks[0] <= killed + 2 and {later - earlier for earlier, later in itertools.pairwise(ticks)} == {2}
    assert ids == list(range(sensors.first, pipec.get_state("main.pipe", "mark") + 1))
    assert ids[-1] * sensors.period >= ticks[-1] and project.lines("alerts.log") == []


def test_absurd_readings_raise_an_alert_and_so_does_their_rejection(project, sensors):
    sensors.absurd_every = 50
    source = (project / "main.pipe").read_text(encoding="utf-8")
    project.write("main.pipe", source.replace("*/2 * * * * *", "0 0 29 2 *"))
    with serving(project.path, None, "main.pipe"):
        run = project.run(pipeline="Nightly")
        until(lambda: project.lines("alerts.log"))
        pipec.answer(run.run_id, value=False)
        until(lambda: len(project.lines("alerts.log")) == 2)
    assert project.lines("alerts.log") == [
        f"{run.run_id} asks: 1 of the readings look wrong, such as 850.0 °C. Load them anyway?",
        f"{run.run_id} failed: the readings were rejected",
    ]
    assert pipec.get_state("main.pipe", "mark") == 0
