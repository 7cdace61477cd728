"""pipec as a step of a build or of CI."""

import os
import shutil
import subprocess

import pytest

from driving import COMMAND, ROOT

needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def make(*arguments):
    return subprocess.run(["make", f"PIPEC='{COMMAND}'", *arguments], capture_output=True, timeout=120).returncode


@needs_make
def test_the_sample_makefile(project):
    shutil.copytree(ROOT / "samples" / "make", project.path, dirs_exist_ok=True, ignore=lambda *_: ["build"])
    assert (make(), make("--question")) == (0, 0)
    assert make("--question", "--what-if", "notice.j2") == 1
    (project / "wording.pipe").unlink()
    project.write("notice.pipe", "pipeline Alone {}")
    assert make() == 0 and "Alone" in (project / "build/notice.json").read_text()


@needs_make
@pytest.mark.parametrize("name", ["a b", "a$b", "a#b", "a:b", "a%b", "a=b", "a[1]*?", "é (1),'&"])
def test_make_reads_odd_names(command, project, name):
    template = project.write(f"{name}.j2", "text")
    project.write("main.pipe", f'task A -> Text {{ template from "{name}.j2" }} pipeline P {{ use A }}')
    project.write("Makefile", "g.json: ; true\ninclude g.d")
    assert command("build", "main.pipe", "-o", "g.json", "--depfile", "g.d").status == 0
    assert make("--question") == 0
    os.utime(template, (0, (project / "g.json").stat().st_mtime + 5))
    assert make("--question") == 1
    template.unlink()
    assert make("--question") == 1


def test_a_depfile_names_scripts_and_modules(command, project):
    project.write("work.py", "import json, lib.inner\ndef go(): pass")
    project.write("lib/inner.py", "")
    project.write("go.sh", "true")
    project.write("main.pipe", 'task A { python from "work:go" } task B { shell from "go.sh" } pipeline P { use A }')
    command("build", "main.pipe", "-o", "g.json", "--depfile", "g.d")
    command("build", "g.json", "-o", "again.json", "--depfile", "again.d")
    for rules, read in (("g.d", ["main.pipe:", "go.sh:"]), ("again.d", ["g.json:"])):
        named = [line for line in project.lines(rules) if line.endswith(":")]
        assert sorted(named) == sorted([*read, "work.py:", "lib/inner.py:"])


@pytest.mark.parametrize(
    "flags",
    ["--check", "--depfile d", "-o g --depfile g", "-o g --depfile d --check", "-o lib.pipe", "-o g;h --depfile d"],
)
def test_refusals_write_nothing(command, project, flags):
    project.write("lib.pipe", "task A {}")
    project.write("main.pipe", 'import A from "lib.pipe" pipeline P { use A }')
    assert command("build", "main.pipe", *flags.split()).status == 2
    assert sorted(os.listdir()) == ["lib.pipe", "main.pipe"] and project.lines("lib.pipe") == ["task A {}"]


def test_check_tells_a_stale_output(command, project):
    project.write("main.pipe", "pipeline P {}")
    build, output = ("build", "main.pipe", "-o", "out/g.json"), project / "out/g.json"
    assert command(*build, "--check").status == 1 and not output.parent.exists()
    command(*build)
    output.write_bytes(built := output.read_bytes().replace(b"\n", b"\r\n"))
    assert command(*build, "--check") == (0, "", "")
    project.write("main.pipe", "pipeline Q {}")
    assert command(*build, "--check").status == 1 and output.read_bytes() == built


def test_sarif(command, project):
    project.write("é #1.pipe", "task A {} task B {}\npipeline P { use A -> B use A -> B }")
    ended = command("check", "--format", "sarif")
    [run] = ended.json["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (ended.status, result["level"], run["columnKind"]) == (0, "warning", "unicodeCodePoints")
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "T0010"
    assert place["artifactLocation"] == {"uri": "%C3%A9%20%231.pipe", "uriBaseId": "%SRCROOT%"}
    assert result["relatedLocations"][0]["physicalLocation"]["region"]["startColumn"] == 14
    [replacement] = result["fixes"][0]["artifactChanges"][0]["replacements"]
    assert replacement == {"deletedRegion": place["region"], "insertedContent": {"text": ""}}


def test_github_annotations_are_escaped(command, project, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.path.parent))
    project.write("a,b:5%\n.pipe", "pipeline P { use X }")
    [line] = command("check", "--format", "github").out.splitlines()
    assert line.startswith(f"::error file={project.path.name}/a%2Cb%3A5%25%0A.pipe,line=1,endLine=1,col=18,")
    assert "::a,b:5%25%0A.pipe:1:18: " in line and "%0Ahelp: " in line
