"""`--output-dir` and `--prune`."""

import os
import shutil
from pathlib import Path

import pytest

from disks import counting_reads, tree

PARTS = """
    task Cut(script: Text) -> (parts: Dir) { shell 'mkdir "$parts"; cd "$parts"; eval "$script"' }
    pipeline Main(script: Text) -> Dir { use input -> Cut use Cut -> output }
"""


@pytest.fixture
def publish(project, command):
    project.write("main.pipe", PARTS)
    return lambda script, *flags: command("run", "main.pipe", "-i", f"script={script}", "--output-dir", "out", *flags)


def stamps():
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in Path("out").rglob("*")}


def test_what_is_there_already_is_neither_written_nor_read(project, publish, monkeypatch):
    project.write("main.pipe", PARTS.replace("""$script"'""", """$script"' cache"""))
    publish(script := "head -c 99999 /dev/zero > big")
    before = stamps()
    with counting_reads(monkeypatch) as read:
        assert "already" in publish(script).err
    assert stamps() == before and not read and os.stat("out/parts/big").st_nlink == 1


def test_a_copy_that_was_edited_is_put_right(project, publish):
    publish("echo one > a")
    project.write("out/parts/a", "two")
    publish("echo one > a")
    assert tree("out/parts") == {"a": "one\n"}


def test_an_unchanged_index_stays_newer_than_its_new_data(publish):
    publish("echo 1 > a.bam; echo i > a.bam.bai; echo x > other; touch -t 200101010000 *")
    before = stamps()
    publish("echo 2 > a.bam; echo i > a.bam.bai; echo x > other")
    assert os.path.getmtime("out/parts/a.bam.bai") >= os.path.getmtime("out/parts/a.bam")
    assert stamps()[Path("out/parts/other")] == before[Path("out/parts/other")]


def test_stale_files_are_named_until_they_are_pruned(project, publish):
    publish("mkdir old; touch kept gone edited old/deep")
    project.write("out/parts/edited", "mine"), project.write("out/parts/notes", "mine")
    for _ in range(2):
        err = publish("touch kept", "-q").err
        assert "parts/gone" in err and "parts/old/deep" in err and "notes" not in err
    assert "parts/edited" in publish("touch kept", "--prune").err
    assert set(tree("out/parts")) == {"kept", "edited", "notes"}
    assert not publish("touch kept", "-q").err


def test_pruning_spares_another_pipeline_s_files(project, command, publish):
    project.write("other.pipe", PARTS)
    command("run", "other.pipe", "-i", "script=touch theirs", "--output-dir", "out")
    publish("touch ours", "--prune")
    assert set(tree("out/parts")) == {"theirs", "ours"}


def test_a_partial_run_neither_prunes_nor_calls_anything_stale(command, publish):
    publish("touch a b")
    assert publish("touch a", "--until", "Cut", "--prune").status == 2
    assert command("run", "main.pipe", "-i", "script=true", "--prune").status == 2
    assert not publish("touch a", "--until", "Cut", "-q").err


def test_links_keep_their_meaning_without_the_store(project, publish):
    project.write("input", "mine")
    publish(
        f'echo x > a; echo y > ../b; ln -s a in; ln -s "$PWD/a" abs; ln -s . loop; ln -s no dead;'
        f' ln -s ../b out; ln -s "{project / "input"}" user'
    )
    shutil.rmtree(".pipec/runs")
    links = {"in": "-> a", "abs": "-> a", "loop": "-> .", "dead": "-> no", "user": f"-> {project / 'input'}"}
    assert tree("out/parts") == links | {"a": "x\n", "out": "y\n"}
    publish("echo new > user")
    assert (project.lines("out/parts/user"), project.lines("input")) == (["new"], ["mine"])


def test_a_very_deep_folder_is_published_and_cleared(command, publish):
    assert publish('mkdir -p "$(printf "a/%.0s" $(seq 1100))"').status == 0
    assert publish("true", "--prune").status == command("runs", "clear", "--all").status == 0
    assert os.listdir("out/parts") == os.listdir(".pipec/runs") == []
