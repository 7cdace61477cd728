"""What each release stored still opens and carries on. `scripts/freeze` writes releases/, whose files never change."""

import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

import pipec

RELEASES = Path(__file__).with_name("releases")


def note(shipment, paid):
    return {
        "value": f"Shipment {shipment}: 20.5 kg by train, after 2 tries. Approved: true. Paid: {paid}.\nPÊCHES!\nPEARS!"
    }


def finish(run):
    assert run.status == "waiting", run.error
    assert pipec.answer(run.run_id, value=True).status == "waiting"
    return pipec.signal("paid", key="A7", data=4.5).run.outputs


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release, project):
    """The release's project, with its run store, in another folder than the one where it was written."""
    subprocess.run(["tar", "-xzf", release / "project.tar.gz"], check=True)
    return project


def test_this_version_is_kept():
    assert (RELEASES / version("pipec")).is_dir(), "run scripts/freeze"


def test_the_graph_runs(release, stored):
    shutil.rmtree(stored / ".pipec")
    (stored / "main.pipe").unlink()
    shutil.copy(release / "graph.json", stored.path)
    assert finish(pipec.run("graph.json")) == note(1, 4.5)


def test_the_archive_brings_its_sources_and_state(release, project):
    assert project.command("import", release / "archive.zip", ".").returncode == 0
    assert finish(pipec.run("main.pipe")) == note(2, 4.5)


def test_the_runs_carry_on(stored):
    runs = {run["status"]: run["run_id"] for run in stored.json("runs", "list")["runs"]}
    assert list(runs) == ["interrupted", "waiting", "completed"]
    assert stored.json("runs", "show", runs["completed"])["outputs"] == note(1, 1.5)
    assert stored.command("runs", "logs", runs["completed"], "Each[1]/Stick/Stamp").stdout == "stamp pears\n"

    assert pipec.answer(runs["waiting"], value=True).outputs == note(2, 9.5)
    assert stored.lines("effects") == ["sweep"]

    assert finish(pipec.resume(runs["interrupted"])) == note(2, 4.5)
    # The first pass had finished, and `Print` is in the cache.
    assert stored.lines("effects") == ["sweep", "stamp pears", "lorry", "lorry", "sweep"]
    assert finish(pipec.run("main.pipe")) == note(3, 4.5)


@pytest.mark.parametrize("kept", sorted(RELEASES.glob("*/press.tar.gz")), ids=lambda path: path.parent.name)
def test_blocks_shared_files_and_shared_state_carry_on(kept, project):
    subprocess.run(["tar", "-xzf", kept], check=True)
    assert pipec.answer("last", value=True).outputs == {"total": 2 * 9003, "days": 40}
    for times, file in enumerate(["main.pipe", "graph.json"], start=3):
        run = pipec.run(file, {"batches": "batches.csv"})
        assert [step.reused for step in run.steps if step.node in ("Press", "Fill")] == [True] * 4
        assert pipec.answer(run.run_id, value=True).outputs == {"total": times * 9003, "days": 40}
    assert not (project / "effects").exists()
