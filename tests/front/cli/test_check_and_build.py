import json
import subprocess
import sys

import pytest

from pipec_grammar.parser.parse import MAX_SOURCE_BYTES
from pipec_grammar.parser.tables import load_tables

GOOD = "task One -> Int { return 1 }\npipeline Main -> Int { use One -> output }"
MISSPELT = "task Report {}\npipeline Main { use Reprot }"
REPEATED = "task A {} task B {}\npipeline Main { use A -> B use A -> B }"


def test_the_three_formats_tell_of_the_same_mistake(project, command):
    project.write("main.pipe", MISSPELT)
    text, concise, data = (command("check", "main.pipe", "--format", name) for name in ("text", "concise", "json"))
    assert text.status == concise.status == data.status == 1
    assert "2 | pipeline Main { use Reprot }\n  |                     ^^^^^^\n" in text.out
    assert text.out.endswith("Checked 1 file: 1 error.\n")
    assert concise.out.startswith("main.pipe:2:21: error[T0002]: ") and concise.out.count("\n") == 1
    (found,) = data.json["diagnostics"]
    assert set(found) == {
        *("code", "name", "severity", "message", "help", "related", "fix", "other_fixes"),
        *("file", "line", "column", "end_line", "end_column"),
    }
    assert [(edit["column"], edit["text"]) for edit in found["fix"]["edits"]] == [(21, "Report")]


def test_warnings_fail_only_when_strict(project, command):
    project.write("main.pipe", REPEATED)
    assert (command("check").status, command("check", "--strict").status) == (0, 1)


def test_a_search_skips_what_is_not_the_projects(project, command):
    for name in ("a.pipe", "deep/b.pipe", ".git/c.pipe", "node_modules/d.pipe", "env/e.pipe", ".f.pipe"):
        project.write(name, MISSPELT)
    project.write("env/pyvenv.cfg", "")
    project.write("data.json", "[]")
    project.write("graph.json", '{"format": "pipec.graph/1"}')
    found = command("check", ".", "--format", "json").json["diagnostics"]
    assert [each["file"] for each in found] == ["a.pipe", "deep/b.pipe", "graph.json"]


def test_a_mistake_is_shown_once_however_its_file_is_reached(project, command):
    path = project.write("main.pipe", MISSPELT)
    assert command("check", ".", "main.pipe", str(path), "--format", "concise").out.count("T0002") == 1


def test_standard_input_stands_in_for_its_file(project, command):
    project.write("main.pipe", GOOD)
    ended = command("check", "-", "--stdin-filename", "main.pipe", "--format", "concise", stdin=MISSPELT)
    assert ended.out.startswith("main.pipe:2:21: error[T0002]")


def test_a_missing_file_is_refused_in_the_format_asked_for(command):
    assert command("check", "gone.pipe") == (2, "", "error: cannot read gone.pipe: No such file or directory\n")
    assert command("check", "gone.pipe", "--format", "json").json["error"]["code"] == "input_invalid"


def test_a_huge_file_is_refused(project, command):
    with (project / "main.pipe").open("wb") as file:
        file.truncate(MAX_SOURCE_BYTES * 100)
    assert "P0003" in command("check", "main.pipe", "--format", "concise").out


def test_what_check_may_import(project):
    def loaded(code):
        script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
        return set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.split())

    def by_check():
        modules = loaded("import pipec.cli; pipec.cli.main(['check'])") - floor
        return modules, {name.partition(".")[0] for name in modules if not name.startswith("_")}

    standard = "array, ast, bisect, contextvars, errno, gc, hashlib, json, math, pathlib, pickle, unicodedata, zlib"
    floor = loaded(f"import msgspec, __future__, {standard}")
    load_tables()
    project.write("main.pipe", f"{GOOD} task Two {{ call Main }} pipeline P {{ for n in [1] {{ use Two() }} }}")
    own = {"pipec", "pipec_grammar", "pipec_model", "pipec_compiler"}
    modules, packages = by_check()
    assert own <= packages <= own | {"encodings", "graphlib", "heapq", "string", "threading", "weakref"}
    assert not {"pipec_compiler.causes", "pipec_compiler.lower", "pipec_grammar.parser.broken"} & modules
    modules, packages = by_check()
    assert packages == own
    assert not {"pipec_compiler.workspace", "pipec_grammar.tokens", "pipec_model.graph.nodes"} & modules


def test_help_names_every_command_and_the_version_is_shown(command):
    assert all(f"\n  {name} " in command("--help").out for name in ("check", "build", "run", "runs"))
    assert command("--version").out.startswith("pipec 0.")
    assert command("chek").status == 2


@pytest.mark.parametrize(("output", "folder"), [("out/deep/g.json", "../../flows"), ("flows/g.json", ".")])
def test_a_graphs_folder_is_relative_to_its_file(project, command, output, folder):
    project.write("flows/main.pipe", GOOD)
    assert command("build", "flows/main.pipe", "-o", output) == (0, "", "")
    assert json.loads((project / output).read_text()).get("folder", ".") == folder
    assert command("run", output).out == "1\n"


def test_a_build_never_harms_a_file(project, command):
    project.write("good.pipe", GOOD)
    project.write("bad.pipe", MISSPELT)
    project.write("graph.json", "before")
    assert command("build", "bad.pipe", "-o", "graph.json").status == 1
    assert command("build", "good.pipe", "-o", "good.pipe").status == 2
    assert project.lines("graph.json") == ["before"] and project.lines("good.pipe") == GOOD.splitlines()


def test_the_ir_is_json(project, command):
    project.write("main.pipe", GOOD)
    assert "Main" in json.dumps(command("build", "main.pipe", "--emit", "ir").json)
