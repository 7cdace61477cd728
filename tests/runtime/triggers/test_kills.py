"""Each event starts exactly one run, though the server is killed at random. Set KILLS for a longer try."""

import itertools
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.client import HTTPException
from pathlib import Path

import pipec
from driving import here, until
from pipec.api.triggers import list_triggers, switch_triggers
from pipec_runtime.store import runs
from serving import serving

KILLS = int(os.environ.get("KILLS", "3"))
MAIN, KEY, PERIOD = Path("main.pipe"), "k3Y-of-the-hook", 3
SOURCE = f"""
    task Echo(word: Text) -> Text {{ return word }}
    pipeline Log(word: Text) {{ use input -> Echo }}
    task Refuse {{ fail "no" }}
    pipeline Doomed {{ use Refuse }}
    on schedule "*/{PERIOD} * * * * *" zone "UTC" catchup 1h run Log with word = event.time
    on webhook "w" secret "HOOK_KEY" key event.data.id run Log with word = event.data.id overlap parallel
    on file "in/*" settle 50ms run Log with word = event.data overlap parallel
    on failed Doomed run Log with word = "failed " + event.data.run_id overlap parallel
"""


def deliver(server, unconfirmed):
    """A sender repeats each webhook until it has had its 202."""
    for word in list(unconfirmed):
        try:
            with server.open("POST", "/hooks/w", {"id": word}, {"Authorization": f"Bearer {KEY}"}) as reply:
                assert reply.status == 202
        except (OSError, HTTPException):
            return
        unconfirmed.remove(word)


def started():
    with here().store() as store:
        return Counter(runs.values_of(store, run).origin.inputs["word"] for run in runs.all_runs(store, "Log"))


def test_each_event_starts_exactly_one_run(project, monkeypatch):
    monkeypatch.setenv("HOOK_KEY", KEY)
    project.write("pipec.toml", "runs_keep = 100000")
    project.write("main.pipe", SOURCE)
    chance, expected, unconfirmed = random.Random(KILLS), [], []
    for number in range(KILLS):
        with ThreadPoolExecutor() as sender, serving(project.path, None, "main.pipe") as server:
            server.get("/runs")
            unconfirmed.append(f"hook {number}")
            expected += [unconfirmed[-1], str(project.write(f"in/{number}", "x"))]
            expected.append(f"failed {project.run(pipeline='Doomed').run_id}")
            # The kill falls among the turns that take these events, and near the webhook's commit.
            time.sleep(chance.uniform(0, 0.5))
            sending = sender.submit(deliver, server, unconfirmed)
            time.sleep(chance.expovariate(20))
        sending.result()
    with serving(project.path, None, "main.pipe") as server:
        until(lambda: deliver(server, unconfirmed) or not unconfirmed)
        until(lambda: started().keys() >= set(expected) and len(started()) >= len(expected) + 2)
        switch_triggers(here(), MAIN, False, list_triggers(here(), MAIN).triggers[0].line)
        until(lambda: all(run.status == "completed" for run in pipec.runs("Log")))
    counts = started()
    assert set(counts.values()) == {1}
    ticks = sorted(map(datetime.fromisoformat, counts.keys() - expected))
    assert {(later - earlier).total_seconds() for earlier, later in itertools.pairwise(ticks)} == {PERIOD}
