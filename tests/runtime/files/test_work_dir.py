"""`work_dir`, what clearing spares, and the space that it all takes."""

import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import pipec
from disks import counting_reads, megabytes, reused
from pipec_model.values.types import FILE
from pipec_runtime.files.clearing import being_uploaded
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.files.work import network_file_system

MAKE = """task Make -> File { shell 'echo made >&2; head -c 2000000 /dev/zero > "$out"; touch "$out.bai"' cache }"""
MAIN = MAKE + " pipeline Main -> File { use Make -> output }"


@pytest.fixture(params=["beside", "on another file system"])
def scratch(request, project, tmp_path_factory):
    if request.param == "beside":
        return tmp_path_factory.mktemp("scratch")
    return request.getfixturevalue("other_file_system")


def test_changing_it_loses_no_run_and_no_cached_result(project, command, monkeypatch, scratch):
    first = project.run(MAIN)
    monkeypatch.setenv("PIPEC_WORK_DIR", str(scratch))
    with counting_reads(monkeypatch) as read:
        second, third = project.run(), project.run(output_dir="out")
    assert reused(second) == reused(third) == {"Make"} and set(read) == {"out.bai"}
    assert Path(third.outputs["value"]).is_relative_to(scratch) and megabytes(scratch) == 2
    fresh = project.run(no_cache=True)
    monkeypatch.delenv("PIPEC_WORK_DIR")
    assert [command("runs", "logs", run.run_id, "Make").out for run in (first, fresh)] == ["made\n"] * 2
    assert reused(project.run()) == {"Make"}
    command("runs", "clear", "--all", "--cache")
    assert not [*scratch.rglob("out*"), *Path(".pipec").rglob("out*")]


def test_a_copy_of_a_project_and_its_original_clear_only_their_own(project, command, monkeypatch):
    project.write("one/pipec.toml", f'work_dir = "{project / "scratch"}"')
    project.write("one/main.pipe", MAIN)
    monkeypatch.chdir("one")
    original = Path(pipec.run("main.pipe").outputs["value"])
    shutil.copytree(project / "one", project / "two")
    monkeypatch.chdir(project / "two")
    copy = pipec.run("main.pipe")
    assert reused(copy) == {"Make"}
    command("runs", "clear", "--all", "--cache")
    assert original.exists() and not os.path.exists(copy.outputs["value"])
    os.rename(project / "one", project / "moved")
    monkeypatch.chdir(project / "moved")
    command("runs", "clear", "--all")
    assert not original.exists()


def test_a_work_dir_that_cannot_be_made_refuses_the_run(project, monkeypatch):
    monkeypatch.setenv("PIPEC_WORK_DIR", str(project.write("taken", "")))
    with pytest.raises(pipec.PipecError, match="`work_dir`"):
        project.run(MAIN)


def test_a_client_reaches_only_the_uploads_in_it(project, monkeypatch):
    monkeypatch.setenv("PIPEC_WORK_DIR", "scratch")
    made = Path(project.run(MAIN).outputs["value"])
    upload = project.write(made.parents[3] / "uploads/x/sheet.csv", "")
    within = Confinement([project.path], project / ".pipec")
    within.check(str(upload), FILE, "it")
    for path, checker in (
        (made, within),
        (project.write("scratch/x", ""), within),
        (upload, Confinement([project.path], project / "other")),
    ):
        with pytest.raises(pipec.PipecError, match="out of reach"):
            checker.check(str(path), FILE, "it")


def test_a_network_file_system_is_recognised(monkeypatch):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4"), SimpleNamespace(mountpoint="/dev", fstype="nfs4")]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    assert (network_file_system("/dev"), network_file_system("/usr")) == ("nfs4", None)


@pytest.mark.parametrize("holder", ["a kept signal", "an answer", "a signal", "a link"])
def test_clearing_spares_a_file_and_its_companions_while_anything_needs_it(project, command, holder):
    made = Path(project.run(MAIN).outputs["value"])
    undotted, unneeded = (project.write(made.with_name(name), "") for name in ("out_stats", "outside"))
    project.write(
        "other.pipe",
        """
        task Ask -> File { ask "Which?" } task Hear -> File { wait "file" } task Hold(f: File) { wait "never" }
        pipeline Asking { use Ask -> Hold } pipeline Hearing { use Hear -> Hold } pipeline Taking(f: Dir) {}
    """,
    )
    if holder == "a kept signal":
        pipec.signal("file", data=str(made), keep=True)
    elif holder == "an answer":
        pipec.answer(pipec.run("other.pipe", pipeline="Asking").run_id, value=str(made))
    elif holder == "a signal":
        pipec.run("other.pipe", pipeline="Hearing")
        pipec.signal("file", data=str(made))
    else:
        (folder := made.with_name("folder")).mkdir()
        (folder / "link").symlink_to("../out")
        pipec.run("other.pipe", {"f": folder}, pipeline="Taking")
    command("runs", "clear", "-p", "Main")
    assert made.exists() and made.with_name("out.bai").exists() and undotted.exists() and not unneeded.exists()


def test_space_counts_shared_bytes_once_and_uploads_go_when_nothing_needs_them(project, command):
    for _ in range(3):
        project.run(MAIN)
    needed, unneeded, coming = (project.write(f".pipec/uploads/{name}/x", "x" * 999_999) for name in "abc")
    project.run("pipeline Main(f: File) {}", {"f": needed})
    space = command("runs", "space", "--json").json
    assert 2_000_000 < space["cache"]["bytes"] + space["pipelines"][0]["files"] < 2_010_000
    assert space["uploads"] == {"count": 3, "bytes": 3_000_000, "unneeded": 2_000_000}
    assert abs(space["total"] - int(subprocess.check_output(["du", "-sk", ".pipec"]).split()[0]) * 1024) < 100_000
    with being_uploaded(str(coming.parent)):
        assert command("runs", "clear", "--uploads", "--json").json["uploads"] == {"count": 1, "bytes": 1_000_000}
    assert needed.exists() and coming.exists() and not unneeded.exists()


def test_a_store_behind_a_link_keeps_a_resolved_path(project, command):
    (project / "real").mkdir()
    (project / ".pipec").symlink_to("real")
    project.run("""
        task Make -> File {
            python "import pipec; (p := (pipec.context().dir / 'x').resolve()).touch(); return p" cache
        }
        pipeline Main -> File { use Make -> output }
    """)
    command("runs", "clear", "--all")
    run = project.run()
    assert reused(run) == {"Make"} and os.path.exists(run.outputs["value"])
