"""A project that is moved or copied with its store goes on where it was."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipec
from pipec_runtime.history import queries
from pipec_runtime.store import Store
from pipec_runtime.store.codec import Codec

SOURCE = """
    persistent state latest: File? = null
    task Copy(notes: File) -> File { shell 'echo ran >> effects; cp "$notes" "$out"' cache }
    task Go(copy: File) -> Bool { ask "Go?" set state.latest = copy }
    task Join(notes: File, copy: File, go: Bool) -> Text { shell 'cat "$notes" "$copy"; pwd' }
    pipeline Main(notes: File) -> Text {
        use input -> Copy use Copy -> Go use input -> Join.notes use Copy -> Join.copy use Go -> Join.go
        use Join -> output
    }
"""


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_waiting_run_its_files_its_state_and_the_cache_follow_the_project(project, monkeypatch, carry):
    old, new = project / 'old é "?#%41', project / "new ü\\ ?#%42"
    project.write(old / "main.pipe", SOURCE)
    project.write(old / "notes", "old")
    monkeypatch.chdir(old)
    assert pipec.run("main.pipe", {"notes": "notes"}).status == "waiting"
    carry(old, new)
    monkeypatch.chdir(new)
    project.write(new / "notes", "new")

    assert pipec.answer("last", value=True).outputs == {"value": f"new\nold\n{new}"}
    with Store(new / ".pipec") as store:
        shown = queries.show_run(store, "last")
    assert (shown.file, shown.inputs) == (str(new / "main.pipe"), {"notes": str(new / "notes")})
    assert shown.state == {"latest": shown.steps[0].result["value"]}
    assert Path(shown.state["latest"]).is_relative_to(new)

    project.write(new / "notes", "old")
    assert pipec.run("main.pipe", {"notes": "notes"}).steps[0].reused
    assert project.lines(new / "effects") == ["ran"]


def test_a_store_of_another_name_moves_alone(project, monkeypatch):
    project.write("notes", "a")
    monkeypatch.setenv("PIPEC_HOME", "store")
    project.run(SOURCE, {"notes": "notes"})
    (project / "far").mkdir()
    monkeypatch.setenv("PIPEC_HOME", shutil.move("store", "far"))
    assert pipec.answer("last", value=True).outputs == {"value": f"a\na\n{project.path}"}


def test_a_store_that_left_its_project_runs_nothing_in_the_wrong_folder(project, monkeypatch):
    project.write("notes", "a")
    project.run(SOURCE, {"notes": "notes"})
    monkeypatch.setenv("PIPEC_HOME", shutil.move(".pipec", "elsewhere"))
    with pytest.raises(pipec.PipecError, match="works in /<project>, which is gone"):
        pipec.resume("last")


PIECES = ["/farm", "/farm/.pipec", "/", "\\", '"', "<store>", "<project>", "shop", "é"]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join)))
def test_in_place_every_text_comes_back_as_it_was(texts):
    codec = Codec(Path("/farm/.pipec"))
    assert codec.decode(codec.encode(texts), list[str]) == texts


def test_only_whole_folder_names_move():
    stored = Codec(Path("/a/.pipec")).encode(["/a", "/a/x", "/ab", "/b/a", "/a/.pipec/runs", "/a/.pipeck"])
    assert Codec(Path("/z/.pipec")).decode(stored, list) == [
        "/z",
        "/z/x",
        "/ab",
        "/b/a",
        "/z/.pipec/runs",
        "/z/.pipeck",
    ]


def test_a_path_that_is_quoted_inside_a_text_stays():
    texts = ['<a href="/app/login">', 'say "/app']
    assert Codec(Path("/z/.pipec")).decode(Codec(Path("/app/.pipec")).encode(texts), list) == texts
