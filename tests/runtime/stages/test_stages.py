import os
import subprocess
import sys
from inspect import cleandoc

import pytest

from pipec_model.graph.stages import StageUnavailable, find_stage, stage_names
from stepping import failure, fields, value
from stepping import job as job

PROJECT = """
    [build-system]
    requires = ["hatchling"]
    build-backend = "hatchling.build"
    [project]
    name = "wordstages"
    version = "2.5"
    [project.entry-points."pipec.stages"]
    Count = "wordstages:count"
    Loose = "wordstages:loose"
    Unmarked = "wordstages:unmarked"
    Broken = "wordstages_absent:go"
"""
MODULE = """
    from dataclasses import dataclass
    from pathlib import Path
    import pipec

    @dataclass
    class Counts:
        words: int
        name: str

    @pipec.stage
    async def count(file: Path, extra: int = 0) -> Counts:
        "Counts words."
        return Counts(len(file.read_text().split()) + extra, file.name)

    @pipec.stage
    def loose(**given) -> dict:
        return given

    def unmarked(): pass
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    (source / "pyproject.toml").write_text(cleandoc(PROJECT))
    (source / "wordstages.py").write_text(cleandoc(MODULE))
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return site


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    yield
    sys.modules.pop("wordstages", None)


def test_a_package_is_imported_only_when_its_stage_is_named(installed):
    assert {"Count", "GlobStage"} <= set(stage_names()) and find_stage("Nothing") is None
    assert "wordstages" not in sys.modules
    spec = find_stage("Count")
    assert (spec.doc, spec.version, list(spec.outputs)) == ("Counts words.", "2.5", ["words", "name"])


@pytest.mark.parametrize(("name", "cause"), [("Broken", "wordstages_absent"), ("Unmarked", "@pipec.stage")])
def test_a_stage_that_cannot_load_says_why(installed, job, name, cause):
    with pytest.raises(StageUnavailable, match=cause):
        find_stage(name)
    assert cause in failure(job(name)).message


def test_a_packages_stages_run(installed, job, project):
    project.write("a.txt", "one two")
    ports = {"words": "Int", "name": "Text"}
    assert fields(job("Count", None, ports, {"file": ("Text", "a.txt")})) == {"words": 2, "name": "a.txt"}
    assert value(job("Loose", None, "Int", {"n": ("Int", 2)}, return_="output.n * 2")) == 4
    failure(job("Loose", None, ports), "output_missing")
    assert "`file`" in failure(job("Count", None, ports, {"file": ("Json", 3)}), "type_mismatch").message


def built_in(job, stage, **arguments):
    return job(stage, arguments={"const": arguments}, outputs={"value": "v"})


def test_placeholders_are_filled_in_one_pass(job):
    made = built_in(job, "TemplateStage", template='{a} {b} {"k": 1} {a.upper}', a=r"{b}\1", b=[True, None])
    assert value(made) == r'{b}\1 [true,null] {"k": 1} {a.upper}'
    assert "`{nmae}`" in failure(built_in(job, "TemplateStage", template="{nmae}", name="x")).message


def test_glob_gives_sorted_files(job, project):
    for name in ("b.csv", "a.csv", "in.csv/c.csv", "d.txt", ".hidden.csv"):
        project.write(f"da[t]a/{name}", "")
    found = value(built_in(job, "GlobStage", dir="da[t]a", pattern="**/*.csv"))
    assert found == [str(project / "da[t]a" / name) for name in ("a.csv", "b.csv", "in.csv/c.csv")]


@pytest.mark.parametrize(("to", "copy"), [("new/b.txt", "new/b.txt"), ("new/", "new/a.txt")])
def test_copy_makes_folders_and_leaves_only_the_copy(job, project, to, copy):
    project.write("a.txt", "hi")
    assert value(built_in(job, "CopyStage", source="a.txt", to=to)) == str(project / copy)
    assert project.lines(copy) == ["hi"] and len(os.listdir(project / "new")) == 1
