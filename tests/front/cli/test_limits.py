import pytest

import pipec

EACH = """
foreach Each(items: List<Int>) {}
task Do {}
pipeline Main { use Items -> Each  use Each.item -> Do.after  use Do -> Each.end }
task Items -> List<Int> { return [1, 2, 3] }
"""
ENDLESS = 'while W { condition true } task T { shell "sleep 0.01" } pipeline Main { use W.start -> T use T -> W.end }'


@pytest.mark.parametrize(
    ("source", "name", "value"),
    [(EACH, "max_items", 2), (EACH, "max_nodes", 3), (ENDLESS, "max_iterations", 2), (ENDLESS, "budget", "30ms")],
)
def test_a_limit_is_a_flag_a_keyword_and_a_setting(project, command, source, name, value):
    project.write("main.pipe", source)
    dashed = name.replace("_", "-")
    assert f"--{dashed}" in command("run", "main.pipe", f"--{dashed}", str(value), "--json").json["error"]["message"]
    assert f"--{dashed}" in pipec.run("main.pipe", **{name: value}).error.message
    for key in (name, dashed):
        project.write("pyproject.toml", f"[tool.pipec]\n{key} = {value!r}")
        assert f"--{dashed}" in pipec.run("main.pipe").error.message


def test_a_flag_overrides_its_setting(project, command):
    project.write("main.pipe", EACH)
    project.write("pyproject.toml", "[tool.pipec]\nmax_items = 2")
    assert command("run", "main.pipe", "--max-items", "3").status == 0


@pytest.mark.parametrize(
    ("name", "value"), [("budget", 5), ("budget", "5"), ("budget", "0s"), ("max_items", -1), ("max_nodes", True)]
)
def test_a_bad_limit_is_refused(project, name, value):
    with pytest.raises(pipec.PipecError, match=name):
        pipec.run(project.write("main.pipe", EACH), **{name: value})
