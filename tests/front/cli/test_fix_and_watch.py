import json
import signal
import threading

import pytest

from driving import until

TASKS = "task A {}\ntask B {}\ntask C {}\n"
CHAINED = TASKS + "pipeline P {\n    use A -> B -> C // é 🙂\n    use A -> B\n    use A -> B\n}\n"
MENDED = TASKS + "pipeline P {\n    use A -> B\n    use B -> C // é 🙂\n}\n"


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_fixes_repeat_and_keep_all_else(command, project, mark, newline):
    path = project / "main.pipe"
    path.write_bytes((mark + CHAINED.replace("\n", newline)).encode())
    path.chmod(0o750)
    ended = command("check", "--fix", "--strict")
    assert ended.status == 0 and "Fixed main.pipe: Remove the repeat (2 places)" in ended.err
    assert path.read_bytes() == (mark + MENDED.replace("\n", newline)).encode()
    assert path.stat().st_mode & 0o777 == 0o750
    assert command("check", "--fix").err == ""


@pytest.mark.parametrize(
    "body", ["use Aa", "use A -> B.after -> C", "use A -> B use A -> // why\n B", "use A -> X -> Y"]
)
def test_what_is_unsafe_or_costs_a_comment_or_adds_errors_is_left(command, project, body):
    path = project.write("main.pipe", f"{TASKS}pipeline P {{ {body} }}")
    before = path.read_bytes()
    assert ("Held back" in command("check", "--fix").err) == ("X" in body)
    assert path.read_bytes() == before


def test_only_named_files_are_fixed(command, project):
    library = project.write("lib.pipe", CHAINED)
    project.write("main.pipe", 'import A from "lib.pipe"')
    assert command("check", "main.pipe", "--fix").status == 1
    assert "A -> B -> C" in library.read_text(encoding="utf-8")


@pytest.mark.parametrize("source", [CHAINED, MENDED])
def test_standard_input_is_fixed_to_standard_output(command, project, source):
    ended = command("check", "-", "--fix", "--stdin-filename", "main.pipe", stdin=source)
    assert (ended.status, ended.out) == (0, MENDED) and "no problems" in ended.err
    assert not (project / "main.pipe").exists()


def test_watching_follows_all_that_was_read_or_missed(project):
    project.write("src/main.pipe", 'import A from "../lib.pipe"')
    process = project.start("check", "src", "--watch", "--format", "json")
    reports = []
    reader = threading.Thread(target=lambda: reports.extend(map(json.loads, process.stdout)), daemon=True)
    reader.start()

    def comes_to(*codes):
        until(lambda: reports and tuple(each["code"] for each in reports[-1]["diagnostics"]) == codes)

    comes_to("S0008")
    project.write("lib.pipe", 'task A { python from "parts.work:go" }')
    comes_to("S0012")
    project.write("parts/work.py", "def other(): pass")
    comes_to("S0006")
    project.write("parts/work.py", "def go(): pass")
    comes_to()
    project.write("src/new/more.pipe", "pipeline P { use X }")
    comes_to("T0002")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    reader.join()


def test_standard_input_cannot_be_watched(command):
    assert command("check", "-", "--watch").status == 2
