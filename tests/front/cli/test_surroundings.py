"""Commands in odd folders and locales, and with odd streams."""

import json
import os
import subprocess

import pytest

import pipec
from driving import COMMAND, needs_an_ascii_path
from pipec.cli.console import Stream

MAIN = (
    "task Same(x: Text) -> Text { return x }\npipeline Main(x: Text) -> Text { use input -> Same use Same -> output }"
)


@needs_an_ascii_path
def test_accents_work_when_python_is_held_to_ascii(project):
    project.write("café/é.pipe", MAIN)
    held = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ended = subprocess.run([COMMAND, "run", "café/é.pipe", "-qi", "x=Zoë"], env=held, capture_output=True)
    assert (ended.stdout.decode(), ended.stderr) == ("Zoë\n", b"")


@pytest.mark.parametrize("arguments", [["check"], ["runs", "list"], ["init"]])
def test_a_deleted_folder_is_named(project, command, monkeypatch, arguments):
    (project / "gone").mkdir()
    monkeypatch.chdir("gone")
    (project / "gone").rmdir()
    assert command(*arguments) == (2, "", "error: the current folder has been deleted; change to one that exists\n")
    with pytest.raises(pipec.PipecError, match="has been deleted"):
        pipec.run("main.pipe")


@pytest.mark.parametrize("arguments", [["build"], ["run", "-ix=a"], ["state", "list"]])
def test_a_name_that_is_not_text_is_checked_but_not_recorded(project, command, arguments):
    name = os.fsdecode(b"b\xff.pipe")
    project.write(name, MAIN)
    project.run("pipeline Main {}")
    assert command("check", name).status == 0
    ended = command(*arguments, name)
    assert ended.status == 2 and "UTF-8 text" in ended.err and "b\\udcff.pipe` is not" in ended.err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a full device")
@pytest.mark.parametrize("arguments", [["--version"], ["runs", "list", "--json"]])
def test_a_full_standard_output_is_reported(project, arguments):
    with open("/dev/full", "w") as full:
        ended = subprocess.run([COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert ended.returncode == 2 and ended.stderr.count("\n") == 1 and "No space" in ended.stderr


def test_a_terminal_is_shown_escape_codes_and_a_pipe_is_given_them(project, command):
    text = "a\x1b[2J\x9b\tb"
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "w", encoding="utf-8") as file:
        stream = Stream(file, has_result=True)
        stream.document(f"{text}\n")
        assert shown.readline() == b"a\\u001b[2J\\u009b\tb\r\n"
        stream.json(text)
        assert (line := shown.readline()).isascii() and json.loads(line) == text
    project.write("main.pipe", MAIN)
    assert command("run", "main.pipe", "-i", f"x={text}").out == f"{text}\n"


def test_a_dash_for_the_output_file_is_standard_output(project, command):
    project.write("main.pipe", MAIN)
    assert command("build", "main.pipe", "-o", "-").json["name"] == "Main"


def test_a_graph_under_a_name_that_would_be_read_as_a_source_gets_a_note(project, command):
    project.write("main.pipe", MAIN)
    assert "ends in .json" in command("build", "main.pipe", "-o", "main.out").err
    assert command("build", "main.pipe", "-o", "main.json") == (0, "", "")
