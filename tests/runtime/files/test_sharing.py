"""Bytes are written once, and no step changes another run's."""

import os
import threading
from pathlib import Path

import pytest

import pipec
from disks import counting_reads, megabytes, reused, tree
from driving import until
from pipec.api import cleanup
from pipec.project import Project
from pipec_runtime.files import copies, sharing

BIG = """task Make -> File { shell 'head -c 2000000 /dev/zero > "$out"; head -c 50000 /dev/zero > "$out.bai"' cache }"""
MANY = """task Make -> Dir { shell 'mkdir "$out"; cd "$out"; seq 80 | split -l 1 -d - p; ln -s p00 first' cache }"""
GIVE = " pipeline Main -> TYPE { use Make -> output }"
EDIT = """
    task Edit(made: TYPE, by: Text) { shell 'SCRIPT' }
    pipeline Main(by: Text = "") -> TYPE { use Make -> Edit.made use input -> Edit.by use Make -> output }
"""


def source(make, rest, script=""):
    return make + rest.replace("TYPE", "File" if make == BIG else "Dir").replace("SCRIPT", script)


@pytest.fixture(params=["linked", "as one tree"])
def many(request, monkeypatch):
    if request.param == "as one tree":
        monkeypatch.setattr("pipec_runtime.cache.entries.HUGE", 70)


@pytest.mark.parametrize("how", [{}, {"reuse": "last", "no_cache": True}])
def test_a_file_is_stored_and_read_once(project, monkeypatch, how):
    project.write("pipec.toml", "runs_keep = 2")
    with counting_reads(monkeypatch) as read:
        first = project.run(source(BIG, GIVE))
        made = os.stat(first.outputs["value"])
        for _ in range(4):
            run = project.run(**how)
    assert (reused(run), sorted(read), megabytes()) == ({"Make"}, ["out", "out.bai"], 2)
    assert os.stat(run.outputs["value"]).st_mtime_ns == made.st_mtime_ns


def test_a_folder_is_read_once_and_outlives_the_cache(project, command, monkeypatch, many):
    project.write("pipec.toml", "runs_keep = 1")
    made = tree(project.run(source(MANY, GIVE)).outputs["value"])
    with counting_reads(monkeypatch) as read:
        runs = [project.run() for _ in range(3)]
    assert all(map(reused, runs)) and not read
    command("runs", "clear", "--cache")
    assert tree(runs[-1].outputs["value"]) == made and made["first"] == "-> p00"
    command("runs", "clear", "--all")
    assert not list(Path(".pipec").rglob("p00"))


@pytest.mark.parametrize("victim", ["$made", "$made.bai"])
def test_a_step_that_changes_a_file_spoils_no_other_run(project, command, victim):
    project.write("main.pipe", source(BIG, EDIT, f'[ -z "$by" ] || echo "$by" >> "{victim}"'))
    first = project.run().outputs["value"]
    ended = command("run", "main.pipe", "-q", "-i", "by=x")
    assert "`Edit`" in ended.err and victim.replace("$made", "/out") in ended.err
    assert (os.path.getsize(first), os.path.getsize(f"{first}.bai")) == (2_000_000, 50_000)
    assert reused(project.run()) == {"Make"}


@pytest.mark.parametrize("script", ['echo "$by" >> "$made/p01"', 'rm "$made/p01"'])
def test_a_step_that_changes_a_folder_spoils_no_other_run(project, many, script):
    project.run(source(MANY, GIVE))
    earlier = [Path(project.run().outputs["value"]) for _ in range(2)]
    before = tree(earlier[0])
    run = project.run(source(MANY, EDIT, script), {"by": "x"})
    assert reused(run) == {"Make"} and tree(run.outputs["value"]) != before
    assert tree(earlier[0]) == tree(earlier[1]) == before


def test_a_path_that_comes_as_text_is_copied_too(project):
    first = project.run(source(BIG, GIVE)).outputs["value"]
    project.run(
        BIG
        + """task Name(made: File) -> Text { template "{{ made }}" } task Edit(path: Text) { shell 'echo >> "$path"' }
        pipeline Main { use Make -> Name use Name -> Edit }"""
    )
    assert os.path.getsize(first) == 2_000_000


def test_an_entry_that_its_first_run_changed_is_never_served(project):
    project.run(source(BIG, EDIT, 'echo >> "$made"'))
    run = project.run(source(BIG, GIVE))
    assert (reused(run), os.path.getsize(run.outputs["value"])) == (set(), 2_000_000)


def test_an_edit_that_keeps_size_and_time_is_noticed_even_after_a_clearing(project, command):
    first, second = project.run(source(BIG, GIVE)), project.run()
    path = Path(second.outputs["value"])
    before = path.stat()
    until(lambda: path.touch() or path.stat().st_ctime_ns > before.st_ctime_ns + 20_000_000)
    path.write_bytes(b"x" * 2_000_000)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    command("runs", "clear", first.run_id)
    assert reused(project.run()) == set()


def test_a_run_does_not_link_to_what_a_step_of_another_is_working_on(project):
    wait = 'touch began; until [ -e go ]; do sleep 0.01; done; echo >> "$made"'
    project.write("editing.pipe", source(BIG, EDIT, wait))
    editing = project.start("run", "editing.pipe")
    until((project / "began").exists)
    run = project.run(source(BIG, GIVE))
    (project / "go").touch()
    assert editing.wait() == 0
    assert (reused(run), os.path.getsize(run.outputs["value"])) == ({"Make"}, 2_000_000)


def test_a_step_that_writes_beside_its_input_is_not_cached(project, command):
    indexing = """task Index(made: File) { shell 'touch "$made.csi"' cache } pipeline Main { use Make -> Index }"""
    project.write("main.pipe", BIG + indexing)
    assert "out.csi" in command("run", "main.pipe").err
    assert reused(project.run()) == {"Make"}


def test_an_input_that_is_edited_and_put_back_is_in_no_key(project):
    project.write("notes", "one")
    project.run("""
        task Read(f: File = "notes") -> Text { shell 'sleep 0.02; echo two > "$f"; cat "$f"; echo one > "$f"' cache }
        pipeline Main { use Read }
    """)
    assert reused(project.run(reuse="last")) == set()


def test_a_large_folder_that_a_late_pass_changes_leaves_no_result_behind(project, monkeypatch):
    monkeypatch.setattr("pipec_runtime.files.inputs._WORTH_A_LOOK", 10**6)
    for number in range(100):
        project.write(f"ref/{number}", "old")
    project.run("""
        foreach Each(items: List<Int> = [1, 2, 3]) {}
        task Read(n: Int, ref: Dir = "ref") -> Text {
            python "(ref / '7').write_text('new\\\\n') if n == 2 else 0; return (ref / '7').read_text()" cache
        }
        pipeline Main { use Each.item -> Read.n use Read -> Each.end }
    """)
    project.write("ref/7", "old")
    assert reused(project.run(reuse="last")) <= {"Each[0]/Read"}


def test_without_hard_links_files_are_copied_and_still_read_once(project, monkeypatch):
    monkeypatch.setattr(sharing, "_link", lambda *_: False)
    with counting_reads(monkeypatch) as read:
        project.run(source(BIG, GIVE))
        assert reused(project.run()) == {"Make"}
    assert (sorted(read), megabytes()) == (["out", "out.bai"], 6)


def test_a_result_that_links_to_another_step_s_file_outlives_that(project, command):
    linking = """task Link(made: File) -> Dir { shell 'mkdir "$out"; ln -s "$made" "$out/x"' cache }
        pipeline Main -> Dir { use Make -> Link use Link -> output }"""
    project.run(BIG + linking)
    command("runs", "clear", "--all")
    run = project.run()
    assert reused(run) == {"Make", "Link"} and Path(run.outputs["value"], "x").stat().st_size == 2_000_000


def test_a_name_that_is_not_text_stops_no_run(project, command):
    odd = """task Make -> (d: Dir, f: File) {
        shell 'mkdir "$d"; touch "$f" "$f."$\\'\\\\xff\\' "$d/"$\\'\\\\xff\\'' cache }"""
    project.write("main.pipe", odd + " pipeline Main -> Dir { use Make.d -> output }")
    assert [command("run", "main.pipe", "--output-dir", "out").status for _ in range(2)] == [0, 0]
    assert os.listdir(b"out/d") == [b"\xff"]


def test_clearing_beside_runs_that_read_the_same_entries(project, many):
    counting = """task Count(made: Dir) -> Text { shell 'cat "$made"/p* | wc -l' isolated }
        pipeline Main -> Text { use Make -> Count use Count -> output }"""
    project.write("main.pipe", MANY + counting)
    project.run()
    done = threading.Event()

    def clear():
        while not done.is_set():
            cleanup.clear_cache(here, None)
            cleanup.clear_runs(here, None, None)

    here = Project.at()
    clearer = threading.Thread(target=clear)
    clearer.start()
    try:
        runs = [pipec.run("main.pipe") for _ in range(8)]
    finally:
        done.set()
        clearer.join()
    assert [run.outputs for run in runs] == [{"value": "80"}] * 8


def test_a_reflink_keeps_times_and_is_changed_alone(project, without_reflinks):
    without_reflinks.clear()
    first = project.run(source(BIG, EDIT, 'printf "$by" >> "$made"')).outputs["value"]
    if not copies.reflink(first, "probe", os.stat(first)):
        pytest.skip("this file system has no reflinks")
    edited, third = project.run(None, {"by": "x"}), project.run(output_dir="out")
    assert reused(edited) == reused(third) == {"Make"} and os.path.getsize(edited.outputs["value"]) == 2_000_001
    states = {
        (each.st_size, each.st_nlink, each.st_mtime_ns) for each in map(os.stat, (third.outputs["value"], "out/out"))
    }
    assert states == {(2_000_000, 1, os.stat(first).st_mtime_ns)}
