from datetime import UTC, datetime

import pytest

import pipec

VISITS = """
persistent state visits: Int = 0
persistent state tags: List<Text> = []
task Visit -> Int { set state.visits = state.visits + 1 return state.visits }
"""
MAIN = "pipeline Main -> Int { use Visit -> output }"


def listed(command, file="main.pipe"):
    found = command("state", "list", file, "--json").json["variables"]
    return {each["name"]: (each["value"], each["status"]) for each in found}


def test_a_value_is_set_by_its_type_and_reaches_the_next_run(project, command):
    project.write("main.pipe", VISITS + MAIN)
    assert listed(command) == {"visits": (0, "initial"), "tags": ([], "initial")}
    assert command("state", "set", "main.pipe", "visits", "-5").status == 0
    assert command("state", "set", "main.pipe", "tags", "08", "b", "--json").json["value"] == ["08", "b"]
    assert command("run", "main.pipe").out == "-5\n"
    assert listed(command)["visits"] == (-4, "stored")
    assert command("state", "reset", "main.pipe", "--json").json == {"reset": ["visits", "tags"]}
    assert listed(command)["visits"] == (0, "initial")


def test_values_that_the_source_has_outgrown_are_listed_and_reset(project, command):
    project.write("main.pipe", VISITS)
    command("state", "set", "main.pipe", "visits", "3")
    command("state", "set", "main.pipe", "tags", "a")
    project.write("main.pipe", "persistent state visits: Bool = false")
    assert listed(command) == {"visits": (3, "unfit"), "tags": (["a"], "undeclared")}
    assert "no longer fits" in command("state", "list", "main.pipe", "visits").out
    assert command("state", "set", "main.pipe", "tags", "b").status == 2
    command("state", "reset", "main.pipe", "tags")
    assert listed(command) == {"visits": (3, "unfit")}


def test_a_graph_shares_its_values_with_its_sources(project, command):
    project.write("lib/visits.pipe", VISITS)
    project.write("main.pipe", f'import Visit from "lib/visits.pipe"\n{MAIN}')
    assert command("build", "main.pipe", "-o", "out/main.json").status == 0
    assert command("state", "set", "out/main.json", "lib/visits.pipe:visits", "7").status == 0
    assert listed(command, "lib/visits.pipe")["visits"] == (7, "stored") and listed(command) == {}
    assert command("run", "out/main.json").out == "7\n"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["set", "main.pipe", "visits", "x"], "whole number"),
        (["reset", "main.pipe", "vists"], "`visits`?"),
        (["list", "no.pipe"], "cannot read"),
    ],
)
def test_mistakes_are_refused(project, command, arguments, said):
    project.write("main.pipe", VISITS)
    error = command("state", *arguments, "--json").json["error"]
    assert error["code"] == "input_invalid" and said in error["message"]


def test_python_reads_and_sets_values_by_their_types(project):
    project.write("main.pipe", VISITS + MAIN + '\nshared state mark: Time = "2026-01-01"')
    assert pipec.get_state("main.pipe", "visits") == 0
    pipec.set_state("main.pipe", "visits", 41)
    pipec.set_state("main.pipe", "mark", datetime(2026, 3, 1, tzinfo=UTC))
    project.run()
    assert [pipec.get_state("main.pipe", name) for name in ("visits", "mark")] == [42, "2026-03-01T00:00:00Z"]
    with pytest.raises(pipec.PipecError, match=r"state\.visits"):
        pipec.set_state("main.pipe", "visits", [1])
    project.write("main.pipe", "persistent state visits: Bool = false")
    with pytest.raises(pipec.PipecError, match="no longer fits"):
        pipec.get_state("main.pipe", "visits")


def test_a_secret_is_not_set(project, command, monkeypatch):
    monkeypatch.setenv("TOKEN", "tulips-4u-2day")
    project.write("main.pipe", 'persistent state note: Text = "" task A { shell "true" secret "TOKEN" }')
    refused = command("state", "set", "main.pipe", "note", "it is tulips-4u-2day")
    assert refused.status == 2 and "holds the secret `TOKEN`" in refused.err
    assert listed(command) == {"note": ("", "initial")}
