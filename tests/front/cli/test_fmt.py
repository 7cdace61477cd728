import subprocess

import pytest

MESSY, TIDY = "task  A{cache}", "task A { cache }\n"


def test_a_folder_is_rewritten_with_its_modes_and_a_broken_file_left_alone(project, command):
    good, broken = project.write("my dir/é.pipe", MESSY), project.write("broken.pipe", "task  A {\ntask B(")
    graph = project.write("graph.json", '{"format":   "pipec.graph/1"}')
    good.chmod(0o640)
    ended = command("fmt")
    assert (ended.status, ended.out) == (1, "Formatted my dir/é.pipe\n")
    assert ended.err.count("P0001") == 2
    assert (good.read_text(), good.stat().st_mode & 0o777) == (TIDY, 0o640)
    assert broken.read_text() == "task  A {\ntask B(\n"
    assert "   " in graph.read_text()


@pytest.mark.parametrize("flag", ["--check", "--diff"])
def test_looking_writes_nothing_and_fails_only_on_a_change(project, command, flag):
    path = project.write("main.pipe", MESSY)
    assert command("fmt", flag).status == 1
    assert path.read_text() == MESSY + "\n"
    path.write_text(TIDY)
    assert command("fmt", flag)[:2] == (0, "")


def test_the_diff_applies(project, command):
    (project / "my file.pipe").write_text(MESSY)
    subprocess.run(["git", "apply", "-p0"], input=command("fmt", "--diff").out, text=True, check=True)
    assert (project / "my file.pipe").read_text() == TIDY


def test_standard_input_goes_to_standard_output(project, command):
    assert command("fmt", "-", "--stdin-filename", "main.pipe", stdin=MESSY) == (0, TIDY, "")
    broken = command("fmt", "-", "--stdin-filename", "main.pipe", stdin="task {")
    assert broken[:2] == (1, "")
    assert "main.pipe:1" in broken.err
    assert not (project / "main.pipe").exists()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\xef\xbb\xbftask A{}\r\ntask B{}\n", b"\xef\xbb\xbftask A {}\r\ntask B {}\r\n"),
        (b"task A{}\ntask B{}\r\n", b"task A {}\ntask B {}\n"),
    ],
)
def test_the_mark_and_the_first_line_end_are_kept(project, command, before, after):
    (project / "main.pipe").write_bytes(before)
    assert command("fmt").status == 0
    assert (project / "main.pipe").read_bytes() == after
    assert command("fmt", "--check").status == 0


@pytest.mark.parametrize("other", ["missing.pipe", "graph.json", "-"])
def test_a_refusal_comes_before_any_write(project, command, other):
    path = project.write("main.pipe", MESSY)
    assert command("fmt", "main.pipe", other).status == 2
    assert path.read_text() == MESSY + "\n"
