"""The server's log and its sweep of uploads, without a server."""

import os
from pathlib import Path

import pipec
from driving import here
from pipec.api.cleanup import clear_runs
from pipec.api.service import Catalogue
from pipec.api.state import set_state
from pipec.server.access import ServedProject
from pipec.server.maintenance import Maintenance

SOURCE = """
    persistent state chosen: File? = null
    task Take(file: File) -> Int { return 1 }
    pipeline Taking(file: File) { use input -> Take }
    task Approve -> Bool { ask "Go?" }
    pipeline Asking { use Approve }
"""


def maintained(log):
    return Maintenance(ServedProject(here(), Catalogue([Path()])), log.append)


def test_the_log_opens_with_what_is_served_and_what_will_fail(project):
    project.write("broken.pipe", "task")
    project.write(
        "main.pipe", 'task T { shell "true" secret "NO_SUCH_KEY" }\npipeline P { use T }\non schedule "0 2 * * *" run P'
    )
    maintained(log := [])
    broken, serving, warning = log
    assert broken.startswith("broken.pipe: not served: broken.pipe:1:")
    assert serving.startswith("main.pipe: serving 1 pipeline and 1 trigger; the next tick is at ")
    assert "`P` cannot start" in warning and "NO_SUCH_KEY" in warning


def test_each_end_and_wait_is_logged_once(project):
    project.write("main.pipe", SOURCE)
    pipec.run("main.pipe", {"file": "main.pipe"}, pipeline="Taking")
    maintenance = maintained(log := [])
    run = pipec.run("main.pipe", pipeline="Asking").run_id
    maintenance.turn()
    pipec.answer(run, value=True)
    maintenance.turn()
    maintenance.turn()
    assert log[1:] == [
        f"the run {run} of `Asking` is waiting; `pipec runs asks {run}` shows for what",
        f"the run {run} of `Asking` completed",
    ]


def test_an_upload_stays_while_it_is_new_or_named(project):
    def left_after_a_sweep():
        maintained([]).turn()
        return {folder.name for folder in Path(".pipec/uploads").iterdir()}

    project.write("main.pipe", SOURCE)
    for name in ("new", "unused", "input", "state"):
        project.write(f".pipec/uploads/{name}/a.txt", "")
        if name != "new":
            os.utime(f".pipec/uploads/{name}", (0, 0))
    pipec.run("main.pipe", {"file": ".pipec/uploads/input/a.txt"}, pipeline="Taking")
    set_state("main.pipe", "chosen", ".pipec/uploads/state/a.txt")
    assert left_after_a_sweep() == {"new", "input", "state"}
    clear_runs(here(), None, None)
    assert left_after_a_sweep() == {"new", "state"}
