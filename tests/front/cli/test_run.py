import os
import subprocess
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipec
from driving import COMMAND, here, needs_an_ascii_path
from pipec.api import history
from pipec.api.outputs import OutputFile, places

FAILING = """
    task Name -> Text { return "ledger" }
    task Open(name: Text) {
        shell 'seq 100; echo "no $name here" >&2; exit 4'
    }
    pipeline Main { use Name -> Open }
"""
FILES = """
    task A -> (f: File = "r.txt") { shell 'echo a > "$f"; echo made a' }
    task B -> (f: File = "r.txt") { shell 'echo b > "$f"' }
    task C -> (d: Dir = "site") { shell 'mkdir -p "$d"; echo c > "$d/index"' }
    pipeline Main -> (both: List<File>, site: Dir) { use A -> output.both use B -> output.both use C -> output.site }
"""


@pytest.mark.parametrize(
    ("result", "value", "printed"),
    [("Text", '"é"', "é\n"), ("List<Text>", '["é"]', '["é"]\n'), ("(n: Int)", '{"n": 1}', '{"n": 1}\n')],
)
def test_the_result_is_printed_by_its_type(project, command, result, value, printed):
    project.write("main.pipe", f"task T -> {result} {{ return {value} }} pipeline P -> {result} {{ use T -> output }}")
    assert command("run", "main.pipe")[:2] == (0, printed)


@needs_an_ascii_path
def test_standard_output_is_the_result_in_utf8_whatever_steps_print_and_the_locale(project, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    project.write(
        "main.pipe",
        '''
        task Loud -> Text { python """
            import atexit, os
            os.system("echo child")
            atexit.register(print, "late")
            return "café"
        """ }
        pipeline Main -> Text { use Loud -> output }
        ''',
    )
    assert project.command("run", "main.pipe").stdout == "café\n"


def test_a_run_goes_on_when_nobody_reads_it(project):
    project.write("main.pipe", 'task T -> Text { shell "touch ran; echo x" } pipeline P -> Text { use T -> output }')
    reader, writer = os.pipe()
    os.close(reader)
    status = subprocess.run([COMMAND, "run", "main.pipe"], stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert status == 0 and (project / "ran").exists()


@pytest.mark.parametrize(
    ("source", "arguments", "status", "code"),
    [
        ("pipeline A {} pipeline B {}", [], 2, "input_invalid"),
        ("pipeline A {}", ["-p", "B"], 2, "input_invalid"),
        ("pipeline A {}", ["-j", "0"], 2, "input_invalid"),
        ("", [], 2, "input_invalid"),
        ("pipeline A { use X }", [], 1, "graph_invalid"),
    ],
)
def test_refusals_are_json_and_record_nothing(project, command, source, arguments, status, code):
    project.write("main.pipe", source)
    ended = command("run", "main.pipe", "--json", *arguments)
    assert (ended.status, ended.json["error"]["code"]) == (status, code)
    assert ("diagnostics" in ended.json) == (code == "graph_invalid")
    assert not (project / ".pipec").exists()


def test_a_run_mentions_warnings_but_not_infos(project, command):
    tasks = " ".join(f"task {name} {{}}" for name in "ABCDE")
    project.write("main.pipe", tasks + " pipeline P { use A -> B use A -> C use A -> D use A -> E use A -> E }")
    said = command("run", "main.pipe").err
    assert "T0010" in said and "T0003" not in said and "5 steps completed" in said


def test_a_failure_shows_its_line_its_arguments_and_the_end_of_its_log(project, command):
    project.write("main.pipe", FAILING)
    ended = command("run", "main.pipe")
    assert (ended.status, ended.out) == (1, "")
    for shown in (ended.err, command("runs", "show").out):
        assert "main.pipe:2\n2 | task Open(name: Text) {\n3 |     shell 'seq" in shown
        assert 'name = "ledger"' in shown and "    no ledger here\n" in shown and "    50\n" not in shown
    assert command("runs", "logs", "last", "Open").out.startswith("1\n2\n")


def test_output_files_are_copied_without_colliding(project, command):
    project.write("main.pipe", FILES)
    project.write("out/site/mine", "kept")
    assert command("run", "main.pipe", "--output-dir", "out").status == 0
    copied = {str(path): path.read_text().strip() for path in Path("out").rglob("*") if path.is_file()}
    assert copied == {"out/both/0/r.txt": "a", "out/both/1/r.txt": "b", "out/site/index": "c", "out/site/mine": "kept"}


NAMES = st.lists(st.sampled_from(["a", "0", "p", "q"]), min_size=1, max_size=2).map(tuple)
MADE = st.lists(st.tuples(st.sampled_from(["/1", "/2", "/3"]), NAMES), max_size=4)


@given(st.dictionaries(st.sampled_from(["p", "q", "../r"]), MADE))
def test_every_output_gets_a_place_of_its_own(made):
    by_port = {
        port: [OutputFile((str(at),), name, Path(step, *name)) for at, (step, name) in enumerate(files)]
        for port, files in made.items()
    }
    found = places(by_port)
    assert set(found.values()) == {each.source for held in by_port.values() for each in held}
    for place, source in found.items():
        assert ".." not in place.parts
        assert all(found[above] / place.relative_to(above) == source for above in place.parents if above in found)


def test_copies_keep_the_folders_that_their_steps_chose(project):
    project.write(
        "main.pipe",
        """
        map Each(ids: List<Text> = ["s1", "s2"]) -> List<File> {}
        task Make(id: Text) -> (bam: File = id + "/x.bam") { shell 'echo "$id" > "$bam"' cache }
        pipeline Main -> List<File> { use Each.item -> Make use Make -> Each.end use Each.done -> output }
        """,
    )
    for folder in ("made", "cached"):
        pipec.run("main.pipe", output_dir=folder)
        assert [project.lines(f"{folder}/{id}/x.bam") for id in ("s1", "s2")] == [["s1"], ["s2"]]


@pytest.mark.parametrize("flags", [["-o", "."], ["-o", "main.pipe"], ["--output-dir", "main.pipe"]])
def test_a_wrong_outlet_is_refused_before_the_run(project, command, flags):
    project.write("main.pipe", FILES)
    assert command("run", "main.pipe", *flags).status == 2 and not (project / ".pipec").exists()


def test_past_runs_can_be_read(project, command):
    project.write("main.pipe", FILES)
    run_id = command("run", "main.pipe", "--json").json["run_id"]
    assert [run["run_id"] for run in command("runs", "list", "--json").json["runs"]] == [run_id]
    assert command("runs", "list", "-p", "Other", "--json").json == {"runs": []}
    assert run_id in command("runs", "list").out
    assert [(log["step"], log["text"]) for log in command("runs", "logs", "--json").json["logs"]] == [("A", "made a\n")]
    (made,) = command("runs", "files", run_id, "B", "--json").json["files"]
    assert Path(made["path"]).read_text() == "b\n"
    assert "r.txt" in command("runs", "files").out and "r.txt" in command("runs", "show", "last", "A").out
    assert command("runs", "show", "never", "--json").json["error"]["code"] == "run_not_found"


def test_the_store_can_be_moved(project, command, monkeypatch):
    monkeypatch.setenv("PIPEC_HOME", "elsewhere")
    project.write("main.pipe", "pipeline Main {}")
    assert command("run", "main.pipe").status == 0
    assert (project / "elsewhere").is_dir() and not (project / ".pipec").exists()


@pytest.mark.parametrize(("setting", "said"), [("job = 2", "`job`"), ('jobs = "2"', "jobs"), ("jobs =", "TOML")])
def test_bad_settings_are_refused(project, command, monkeypatch, setting, said):
    project.write("pyproject.toml", f"[tool.pipec]\n{setting}")
    monkeypatch.chdir(project.write("flows/main.pipe", "pipeline Main {}").parent)
    ended = command("run", "main.pipe")
    assert ended.status == 2 and "pyproject.toml" in ended.err and said in ended.err


@pytest.mark.parametrize(("more", "counted"), [("", "1 failed (1 handled)"), ("use Late", "2 failed (1 handled)")])
def test_the_summary_counts_handled_failures_and_shows_only_the_others(project, command, more, counted):
    tasks = 'task Bad { fail "first" } task Mend {} task Late { fail "second" }'
    project.write("main.pipe", f"{tasks}\npipeline Main {{ use Bad.error -> Mend {more} }}")
    for shown in (command("run", "main.pipe").err, command("runs", "show").out):
        assert counted in shown and "step `Bad` failed" not in shown
        assert ("step `Late` failed" in shown) == bool(more)


@pytest.mark.parametrize(("value", "printed"), [('"a"', "a\n"), ("null", "")])
def test_optional_text_is_printed_as_text(project, command, value, printed):
    project.write("main.pipe", f"task T -> Text? {{ return {value} }}\npipeline Main -> Text? {{ use T -> output }}")
    assert command("run", "main.pipe", "-q") == (0, printed, "")


def test_the_result_and_files_are_written_only_when_the_run_completes(project, command):
    project.write(
        "main.pipe",
        """
        task Name -> Text { ask "Name?" }
        task Make(name: Text) -> (note: File = "note.txt") { shell 'echo "$name" > "$note"' }
        pipeline Main -> (name: Text, note: File) {
            use Name -> Make  use Name -> output.name  use Make -> output.note
        }
        """,
    )
    outlet = ("-q", "-o", "result.json", "--output-dir", "out")
    waiting = command("run", "main.pipe", *outlet)
    assert waiting.status == 3 and "Nothing is copied" in waiting.err and not (project / "result.json").exists()
    assert command("answer", "last", "--value", "Ada", *outlet) == (0, "", "")
    assert project.lines("result.json")[0].startswith('{"name": "Ada"') and project.lines("out/note.txt") == ["Ada"]


def test_the_files_of_one_record_are_copied_together(project, command):
    project.write(
        "main.pipe",
        """
        type Pair { data: File, index: File }
        task Same(x: List<Pair>) -> List<Pair> { return x }
        pipeline Main(x: List<Pair>) -> List<Pair> { use input -> Same use Same -> output }
        """,
    )
    pairs = [{key: str(project.write(f"{sample}/{key}", sample)) for key in ("data", "index")} for sample in "ab"]
    pipec.run("main.pipe", {"x": pairs}, output_dir="out")
    copied = {str(path.relative_to("out/value")): path.read_text().strip() for path in Path("out").glob("*/*/*")}
    assert copied == {"0/data": "a", "0/index": "a", "1/data": "b", "1/index": "b"}


def test_progress_tells_of_handled_failures_and_reused_results(project, command):
    tasks = 'task Bad { fail "no" } task Mend {} task One -> Int { python "return 1" cache }'
    project.write("main.pipe", f"{tasks}\npipeline Main {{ use Bad.error -> Mend use One }}")
    first, second = command("run", "main.pipe").err, command("run", "main.pipe").err
    assert "handled   Bad" in first and "failed    Bad" not in first and "reused" not in first
    assert "reused" not in command("run", "main.pipe", "--no-cache").err
    assert "reused    One" in second and "completed (1 reused)" in second


def test_the_steps_of_a_run_are_printed_in_batches_as_one_document(project, command, monkeypatch):
    monkeypatch.setattr(history, "STEPS_PER_BATCH", 2)
    project.run("task A {} task B {} task C {} task D {} task E {} pipeline Main { use A use B use C use D use E }")
    assert command("runs", "show", "--json").json == msgspec.to_builtins(history.show_run(here(), "last"))
    assert command("runs", "show", "last", "F", "--json").json["error"]["code"] == "input_invalid"
