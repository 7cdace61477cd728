import json
import os
import subprocess

from driving import COMMAND, until


def shell(script, more=""):
    return f"task Say {{ shell '{script}' {more} }}\npipeline Main {{ use input -> Say.after }}"


def test_bytes_reach_a_pipe_unchanged_and_json_as_escapes(project, command):
    data = b"a" + "é".encode() * 200_000 + b"\xff\x00\n"
    (project / "data").write_bytes(data)
    project.run(shell("cat data >&2"))
    assert subprocess.run([COMMAND, "runs", "logs", "last", "Say"], capture_output=True).stdout == data
    (log,) = command("runs", "logs", "--json").json["logs"]
    assert log["text"] == data.decode(errors="backslashreplace")
    os.remove(log["path"])
    assert "deleted" in command("runs", "logs").err
    assert command("runs", "logs", "--json").json == {"logs": []}
    assert command("runs", "show", "last", "Say").status == 0


def test_earlier_tries_are_reachable(project, command):
    project.run(shell("echo x >> tries; grep -c x tries >&2; false", "retry 1 backoff 1ms"))
    assert command("runs", "logs").out == "==> Say\n2\n"
    assert command("runs", "logs", "--all-tries").out == "==> Say\n1\n==> Say (try 2)\n2\n"


def test_following_gives_each_line_once_and_ends_with_the_run(project, command):
    project.write("main.pipe", shell("echo one >&2; touch began; until [ -e go ]; do sleep 0.02; done; echo two >&2"))
    project.start("run", "main.pipe")
    until((project / "began").exists)
    follower = project.start("runs", "logs", "--follow", "--json")
    assert json.loads(follower.stdout.readline())["text"] == "one\n"
    project.write("go", "")
    assert [json.loads(line)["text"] for line in follower.stdout] == ["two\n"]
    assert follower.wait() == 0
