from pathlib import Path
from xml.etree import ElementTree

import pytest

from driving import ROOT


@pytest.fixture
def outcomes(project, command):
    def of(source):
        project.write("main.pipe", source)
        ended = command("test", "main.pipe", "--json")
        assert "tests" in ended.json, ended.out
        assert ended.status == (0 if all(each["passed"] for each in ended.json["tests"]) else 1)
        return ended.json["tests"]

    return of


def faults(tests):
    return [each for each in tests if not each["passed"]]


def test_every_sample_pipeline_has_tests_that_pass(command):
    tests = command("test", str(ROOT / "samples"), "--json").json["tests"]
    assert faults(tests) == []
    # Variant calling needs its tools, so tests/samples runs it.
    assert {Path(each["file"]) for each in tests} | {ROOT / "samples/variants/variants.pipe"} == {
        path for path in (ROOT / "samples").rglob("*.pipe") if "\npipeline " in path.read_text()
    }


@pytest.mark.parametrize(
    ("task", "mock", "condition"),
    [
        ('-> Int { shell "exit 1" return int(output) + 1 }', '"4"', "T.value == 5"),
        ('-> Int { shell "exit 1" set state.s = output }', "4", 'T.value == 4 && state.s == "4"'),
        ('-> (a: Int, b: Float = 2) { python "1 / 0" timeout 1s }', '{"a": 1}', "T.a == 1 && T.b == 2"),
        ('-> (n: Int, f: File = "a.txt") { shell "exit 1" return {"n": 1} }', '""', 'T.f.endsWith("/a.txt")'),
        ('-> File { shell "exit 1" }', '"main.pipe"', 'T.value.startsWith("/")'),
        ('-> Text { ask "Who?" set state.s = output }', '"me"', 'state.s == "me"'),
        ('-> Int { wait "go" return output.n }', '{"n": 3}', "T.value == 3"),
        ("-> Text { call Named set state.s = output.a }", '{"a": "x"}', 'T.value == "x" && state.s == "x"'),
        ("-> Text { call Named return output.a + output.a }", '{"a": "x"}', 'T.value == "xx"'),
        ('-> List<File> { stage GlobStage with dir = ".", pattern = "*" }', "[]", "T.value == []"),
        ("-> Int { sleep 1d return 1 }", "null", "T.value == 1"),
        ('{ sleep 1d set state.s = "up" }', "null", 'state.s == "up"'),
        ('-> Int { shell "exit 1" secret "PIPEC_UNSET_TOKEN" cache }', "1", "T.value == 1"),
        ("-> Int { return 1 }", "2", "T.value == 2"),
    ],
)
def test_a_mock_replaces_only_the_action(outcomes, task, mock, condition):
    condition = condition.replace("T.", 'steps["T"].result.')
    source = f"""
        state s: Text = ""
        task Named -> (a: Text) {{ shell "exit 1" }}
        task T {task}
        pipeline Main {{ use T }}
        test "t" {{ run Main mock T returns {mock} expect {condition} }}
    """
    assert faults(outcomes(source)) == []


@pytest.mark.parametrize(("text", "attempts"), [("Busy", 3), ("Busy: later", 3), ("75", 3), ("Other", 1)])
def test_a_failing_mock_is_retried_if_it_is_named(outcomes, text, attempts):
    source = f"""
        task T {{ shell "true" retry 2 backoff 1d on "Busy", 75 }}
        pipeline Main {{ use T }}
        test "t" {{ run Main mock T fails "{text}" expect error.attempts == {attempts} && error.message == "{text}" }}
    """
    assert faults(outcomes(source)) == []


@pytest.mark.parametrize(
    ("task", "mock", "code"),
    [
        ('{ ask "Go?" timeout 1s retry 2 }', "", "unmocked"),
        ('{ wait "go" }', "", "unmocked"),
        ('{ shell "touch ran" secret "HOME" }', "", "unmocked"),
        ('-> (f: File) { shell "touch ran" }', 'mock T returns {"f": "missing.txt"}', "mock_invalid"),
        ('-> Int { shell "touch ran" }', "mock T returns 1 / 0", "mock_invalid"),
    ],
)
def test_nothing_hides_a_fault_of_the_test(outcomes, task, mock, code):
    [test] = outcomes(f"""
        task T {task}
        task Outer {{ call T retry 1 }}
        task Handle {{ shell "touch ran" }}
        pipeline Main {{ use Outer.error -> Handle }}
        test "t" {{ run Main {mock} expect status != "" }}
    """)
    assert (test["passed"], test["error"]["code"], test["error"]["step"]) == (False, code, "Outer/T")
    assert not Path("ran").exists()


def test_a_branch_not_taken_needs_no_mock(outcomes):
    source = """
        switch S(n: Int = 1) { case big when n > 1 }
        task T { ask "Go?" secret "PIPEC_UNSET_TOKEN" }
        pipeline Main { use S.big -> T }
        test "t" { run Main expect steps["T"].reason == "branch_not_taken" }
    """
    assert faults(outcomes(source)) == []


def test_time_jumps_only_when_nothing_works(outcomes):
    source = """
        task Nap { sleep 30d }
        task Work { shell "sleep 0.1" }
        task Napping { call Nap timeout 1d }
        task Working { call Work timeout 1h }
        pipeline Short { use Napping }
        pipeline Both { parallel { use Nap use Working } }
        test "a sleep counts towards a timeout" { run Short expect error.code == "step_timeout" }
        test "work is not overtaken" { run Both expect steps["Nap"].status == "completed" }
    """
    assert faults(outcomes(source)) == []


def test_a_test_runs_in_its_folder_and_leaves_the_store_alone(project, command):
    project.write("my tests/data.txt", "fixture")
    project.write("my tests/t.pipe", """
        import Main from "../main.pipe"
        test "given" { run Main with file = "data.txt" given state.n = 5 expect state.n == 6 }
        test "initial" { run Main with file = "data.txt" expect state.n == 1 && output.split("fixture").size() == 3 }
    """)  # fmt: skip
    project.write("main.pipe", """
        persistent state n: Int = 0
        task Read(file: File) -> Text { shell 'cat data.txt "$file"' cache }
        task Count { set state.n = state.n + 1 }
        pipeline Main(file: File) -> Text { use input -> Read use Read -> output use Count }
    """)  # fmt: skip
    assert command("state", "set", "main.pipe", "n", "40").status == 0
    assert "2 passed" in command("test").out
    assert command("state", "list", "main.pipe", "--json").json["variables"][0]["value"] == 40
    assert [path for path in Path().rglob("*") if path.name in ("cache", ".pipec")] == [Path(".pipec")]


FAILING = r"""
task T(file: File?) { shell 'printf "last\001words\n" >&2; exit 3' }
pipeline Main(file: File?) { use input -> T }
test "unexpected \u0001 <&> \uffff" { run Main expect steps["T"].status == "failed" }
test "Expected" { run Main expect status == "failed" }
test "unmet" { run Main mock T returns null expect error.code == "x" expect steps["T"].attempts > 1 }
test "refused" { run Main with file = "missing.txt" expect status == "failed" }
"""


def test_failures_are_explained_in_text_and_in_valid_xml(project, command):
    project.write("main.pipe", FAILING)
    ended = command("test", "--junit", "out/report.xml")
    report = ElementTree.parse("out/report.xml").getroot()
    assert (ended.status, report.get("tests"), report.get("failures")) == (1, "4", "3")
    for text in (ended.out, "".join(report.itertext())):
        for part in (r"last\x01words", 'main.pipe:5: expect error.code == "x"', "error = null", "attempts = 1"):
            assert part in text
        assert "missing.txt" in text


def test_choosing_by_title(project, command):
    project.write("main.pipe", FAILING.replace("unexpected", "surprise"))
    assert [each["title"] for each in command("test", "-k", "expected", "--json").json["tests"]] == ["Expected"]
    assert command("test", "-k", "absent").status == 2


def test_having_no_tests_is_said(command):
    ended = command("test")
    assert ended.status == 0
    assert "There are no tests in `.`" in ended.out


@pytest.mark.parametrize(("uses", "code"), [("use C", "T0002"), ("use A -> B use B -> A", "T0001")])
def test_a_source_with_errors_runs_nothing_and_fails_the_report(project, command, uses, code):
    project.write("main.pipe", f'task A {{}} task B {{}} pipeline Main {{ {uses} }} test "t" {{ run Main }}')
    ended = command("test", "--junit", "report.xml")
    assert ended.status == 1
    assert code in ended.err
    assert ElementTree.parse("report.xml").getroot().get("failures") == "1"


def test_mocks_are_tried_in_order_and_a_test_may_run_a_task(project, outcomes):
    project.write(
        "lib/parts.pipe", "state n: Int = 1 task Add(by: Int = 2) -> (sum: Int) { return {'sum': state.n + by} }"
    )
    tests = outcomes("""
        import Add as Plus from "lib/parts.pipe"
        let UNIT = 10
        task Fetch(page: Int) -> Int { shell "exit 1" with n = page * UNIT retry 3 on 75, "step_timeout" }
        task Own(attempt: Int) -> Int { shell "exit 1" }
        task Ok -> Bool { ask "Go on?" }
        task Outer -> Int { call Fetch with page = 1 }
        pipeline Main -> List<Int> { for n in [1, 2, 3] { use Fetch(n) let lost = Fetch.error } return Fetch }
        test "twice" {
            run Fetch with page = 4
            mock Fetch fails "75" when attempt == 1
            mock Fetch fails "slow" as step_timeout when attempt == 2
            mock Fetch returns page * 2
            expect output == 8 && steps["Fetch"].attempts == 3 && steps["Fetch"].with.n == 40
        }
        test "one item" {
            run Main
            mock Fetch fails "gone" when page == 2
            mock Fetch returns page
            expect output == [1, 3] && steps["n[1]/Fetch"].attempts == 1
        }
        test "hidden" { run Own with attempt = 7 mock Own returns attempt expect output == 7 }
        test "code" { run Ok mock Ok fails "no" as declined expect error.code == "declined" }
        test "a call" { run Outer mock Fetch returns 5 expect output == 5 && steps["Outer/Fetch"].attempts == 1 }
        test "imported" { run Plus given state.n = 4 expect output.sum == 6 && steps["Add"].status == "completed" }
    """)
    assert (len(tests), faults(tests)) == (6, [])


def test_a_task_with_a_channel_cannot_be_tested_alone(project, command):
    project.write("main.pipe", 'task Lines -> stream<Text> { shell "echo a" } test "t" { run Lines }')
    assert "cannot run alone" in command("test").err
