"""The commands that help to start and to find things: init, list, stages and completion."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

import pipec
from driving import COMMAND, ROOT

DOCUMENTED = """
    /// Adds up.
    pipeline Sum(
        /// Where to start.
        first: Int,
        step: Int = 2,
        note: Text?,
    ) -> Int { use input.first -> output }
    pipeline Other {}
"""


def test_a_new_project_is_clean_and_runs(command):
    assert command("init", "my project/new").status == 0
    assert pipec.check("my project") == []
    assert pipec.run("my project/new/main.pipe").outputs == {"value": "Hello, world! Your name has 5 letters."}
    assert command("fmt", "--check").status == 0
    assert command("test").status == 0


@pytest.mark.parametrize(
    ("guess", "meant"), [("logs", "runs logs"), ("status", "runs show"), ("my flow.pipe", "run 'my flow.pipe'")]
)
def test_a_guess_points_to_its_command(command, guess, meant):
    assert command(guess) == (2, "", f"error: `{guess}` is no command; did you mean `pipec {meant}`?\n")


def test_init_never_overwrites(command, project):
    project.write("main.pipe", "// mine")
    assert (command("init").status, command("init", "main.pipe").status) == (2, 2)
    assert project.lines("main.pipe") == ["// mine"]


def test_list_shows_ports_and_documentation(command, project):
    project.write("main.pipe", DOCUMENTED)
    assert command("list", "main.pipe").out.splitlines() == [
        "Sum",
        "  Adds up.",
        "  input   first: Int     Where to start.",
        "  input   step: Int = 2",
        "  input   note: Text?",
        "  output  value: Int",
        "",
        "Other",
    ]


def test_a_graph_lists_as_its_source_does(command, project):
    project.write("main.pipe", DOCUMENTED)
    command("build", "main.pipe", "-p", "Sum", "-o", "sum.json")
    listed, _ = command("list", "main.pipe", "--json").json["pipelines"]
    assert [each["required"] for each in listed["inputs"]] == [True, False, False]
    assert command("list", "sum.json", "--json").json == {"pipelines": [listed]}


def test_a_broken_plug_in_is_listed_as_broken(project, monkeypatch):
    project.write("site/noisy.py", "print('loading')\nraise RuntimeError('no licence')")
    project.write("site/noisy-1.dist-info/METADATA", "Name: noisy\nVersion: 1")
    project.write("site/noisy-1.dist-info/entry_points.txt", "[pipec.stages]\nNoisy = noisy:go")
    monkeypatch.setenv("PYTHONPATH", str(project / "site"))
    stages = {each["name"]: each for each in project.json("stages")["stages"]}
    assert "no licence" in stages["Noisy"]["problem"]
    assert [each["name"] for each in stages["GlobStage"]["inputs"]] == ["dir", "pattern"]
    assert "Noisy (broken)" in project.command("stages").stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("expl", ["explain"]),
        ("check --format s", ["sarif"]),
        ("build --dep", ["--depfile"]),
        ("run main.pipe -p ''", ["Sum", "Other"]),
        ("explain graph.fan", ["graph.fan_out", "graph.fan_in"]),
        ("runs show l", ["last"]),
    ],
)
def test_completion_in_bash(command, project, monkeypatch, typed, offered):
    monkeypatch.setenv("PATH", str(Path(COMMAND).parent), prepend=os.pathsep)
    project.write("main.pipe", DOCUMENTED)
    script = f"""{command("completion", "bash").out}
        COMP_WORDS=(pipec {typed}) COMP_CWORD={len(shlex.split(typed))}
        _pipec_completion pipec
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == offered


@pytest.mark.parametrize(
    ("text", "said"), [("", "it is empty"), ('{\n"é": x}', "(line 2, column 6)"), ('{\n"a": [1', "ends too early")]
)
def test_bad_json_inputs_are_placed_by_line(command, project, text, said):
    project.write("inputs.json", text)
    ended = command("run", str(ROOT / "samples" / "hello.pipe"), "--inputs", "inputs.json")
    assert ended.status == 2 and said in ended.err
