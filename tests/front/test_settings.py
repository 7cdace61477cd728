"""The table of settings, and the files, profiles and variables that it is read from."""

import msgspec
import pytest

import pipec
from driving import here
from pipec_runtime.options import Options, Placement
from serving import serving

PROFILES = """
    jobs = 2
    max-items = 5
    [placements.box]
    prefix = ["env", "A=1"]
    [placements.other]
    prefix = ["nice"]
    [profiles.large]
    jobs = 8
    [profiles.large.placements.box]
    [profiles.large.placements.other]
    prefix = ["env"]
"""


def test_a_profile_is_laid_over_nested_tables(project, monkeypatch):
    project.write("pipec.toml", PROFILES)
    assert here().options().jobs == 2
    monkeypatch.setenv("PIPEC_PROFILE", "large")
    placements = {"box": Placement(prefix=("env", "A=1")), "other": Placement(prefix=("env",))}
    assert here().options() == Options(jobs=8, max_items=5, placements=placements, profile="large")
    assert here().options(jobs=3).jobs == 3


def test_the_nearer_file_wins_and_the_other_still_counts(project):
    project.write("pipec.toml", "jobs = 1\nmax_items = 1\n[profiles.p]\nruns_keep = 1")
    project.write("pyproject.toml", "[tool.pipec]\njobs = 2\nmax_nodes = 2")
    project.write(
        "inner/pyproject.toml", "[tool.pipec]\njobs = 3\nruns_keep = 3\n[tool.pipec.profiles.p]\nmax_nodes = 3"
    )
    assert here().options() == Options(jobs=1, max_items=1, max_nodes=2)
    assert here(project / "inner", "p").options() == Options(jobs=3, max_items=1, max_nodes=3, runs_keep=1, profile="p")


def test_a_resume_takes_only_a_profile_that_is_named(project, monkeypatch):
    project.write("pipec.toml", PROFILES)
    monkeypatch.setenv("PIPEC_PROFILE", "large")
    assert here().overrides(max_nodes=4) == {"max_nodes": 4}
    named = here(profile="large")
    assert named.overrides() == {"jobs": 8, "placements": named.options().placements, "profile": "large"}


@pytest.mark.parametrize(
    ("text", "profile", "said"),
    [
        (PROFILES, "larg", "no profile `larg` .*did you mean `large`"),
        (PROFILES, "x", "there are `large`"),
        ("", "x", r"add \[profiles.x\]"),
        ("[profiles.p]\njob = 2", "p", r"pipec.toml, in \[profiles.p\]: `job`: .*did you mean `jobs`"),
        ("[profiles]\np = 2", "p", "must be a table"),
        ("profiles = 2", None, "a table for each profile"),
        ("[tool.pipec]\njobs = 2", None, "without it"),
        ("keep_going = true", None, "no such setting"),
        ("max-items = 1\nmax_items = 1", None, "set twice"),
        ("jobs = true", None, "`jobs`: it must be a whole number from 1"),
        ("[placements.a]\nprefix = 'env'", None, "`placements`: `a`: `prefix`: it must be a list"),
    ],
)
def test_a_bad_setting_or_profile_is_named(project, text, profile, said):
    project.write("pipec.toml", text)
    with pytest.raises(pipec.PipecError, match=said):
        project.run("pipeline Main {}", profile=profile)


def test_an_unknown_keyword_is_a_type_error(project):
    with pytest.raises(TypeError, match="runs_keep"):
        project.run("pipeline Main {}", runs_keep=1)


def test_the_placements_of_a_released_run_are_read():
    options = msgspec.json.decode(b'{"prefixes": {"box": ["env"]}}', type=Options)
    assert options == Options(placements={"box": Placement(prefix=("env",))})


def test_a_request_may_choose_some_options_and_no_limit(tmp_path):
    source = 'task Bad { fail "no" } task Other {} pipeline Main { use Bad use Other }'
    with serving(tmp_path, {"main.pipe": source}) as server:
        run = server.post("/runs", {"pipeline": "Main", "options": {"keep_going": True}}).json["run_id"]
        server.wait_for(run, "failed")
        assert [step["status"] for step in server.get(f"/runs/{run}")["steps"]] == ["failed", "completed"]
        assert server.post("/runs", {"pipeline": "Main", "options": {"max_nodes": 9}}).refusal == (422, "input_invalid")
