"""`env pip` and `env conda`, with the real uv and micromamba."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import pipec
from driving import here, is_running, until
from pipec.api.environments import build_environments, clear_environments, list_environments
from pipec.api.history import show_run
from pipec_model.graph.nodes import Environment, StageNode
from pipec_runtime.environments.folders import EnvironmentDir
from pipec_runtime.environments.recipes import recipe_of
from pipec_runtime.jobs.process_groups import ProcessGroup

pytestmark = pytest.mark.usefixtures("index")

VERSION = """
    task Which -> Text { shell "python -c 'import greeting; print(greeting.VERSION)'" env pip from "needs.txt" cache }
    pipeline Main -> Text { use Which -> output }
"""


def python(body, result="Json", parameters="", more=""):
    return f'''
        task Step({parameters}) -> {result} {{ python """\n{body}\n""" env pip "greeting==1.0" {more} }}
        pipeline Main -> {result} {{ use Step -> output }}
    '''.replace("\n        ", "\n")


def test_two_tasks_have_two_versions_and_the_run_records_them(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project.write("host/greeting.py", "VERSION = 'host'").parent))
    source = """
        task Old -> Text { python "import greeting; return greeting.VERSION" env pip "greeting<2" }
        task New -> Text { python from "greeting:greet" with name = "you" env pip "greeting" }
        pipeline Main -> List<Text> { parallel { use Old -> output use New -> output } }
    """
    assert project.run(source).outputs == {"value": ["1.0", "hello you"]}
    recorded = {each.source: each.packages for each in show_run(here(), "last").environments}
    assert recorded == {"greeting<2": {"greeting": "1.0"}, "greeting": {"greeting": "2.0"}}


def test_the_key_follows_the_content_of_the_file_and_of_those_it_includes(project):
    project.write("needs.txt", "-r more/pins.txt  # pinned there")
    project.write("more/pins.txt", "greeting==1.0")
    assert project.run(VERSION).outputs == {"value": "1.0"}
    (project / "more/pins.txt").write_bytes(b"\xef\xbb\xbfgreeting==1.0\r\n")
    assert project.run().steps[0].reused
    project.write("more/pins.txt", "greeting==2.0")
    assert "its pip environment changed" in project.command("run", "main.pipe", "--dry-run").stdout
    assert project.run().outputs == {"value": "2.0"}
    assert "greeting" in project.run(no_env=True).error.message


def test_a_failed_build_leaves_nothing_and_can_be_retried(project):
    project.write("needs.txt", "greeting==9")
    error = project.run(VERSION).error
    assert error.code == "env_failed" and "greeting==9" in error.message
    assert os.listdir(project / ".pipec/envs") == ["locks"]
    project.write("needs.txt", "greeting==2.0")
    assert pipec.retry("last").outputs == {"value": "2.0"}


def test_it_is_built_once_and_again_if_it_was_cut_off(project):
    recipe = recipe_of(StageNode(id="A", stage="", env=Environment(kind="pip", requirements=["greeting"])), ".")

    def ensure(_):
        with closing(EnvironmentDir(str(project / "envs"))) as built:
            built.ensure(recipe, ProcessGroup())
            return built.find(recipe)

    with ThreadPoolExecutor() as pool:
        first, *others = pool.map(ensure, range(4))
    assert all(other == first for other in others)
    os.remove(f"{first.path}.json")
    Path(first.path, "debris").touch()
    assert ensure(0).packages == first.packages and not Path(first.path, "debris").exists()


def test_the_commands_build_list_and_clear_all_but_what_is_in_use(project):
    project.write("pipec.toml", 'env_dir = "shared"')
    project.write("shared/mine/keep", "")
    project.write(
        "main.pipe", python("import os, time\nopen('began', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)")
    )
    (built,) = build_environments(here(), Path("main.pipe"), lambda _: None)
    assert list_environments(here()) == [built] and "greeting==1.0" in project.command("env", "list").stdout
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run)
        until((project / "began").exists)
        assert clear_environments(here()).in_use == [built.name]
        project.write("go", "")
        assert running.result().status == "completed"
    assert clear_environments(here()).removed == [built.name]
    assert not list_environments(here()) and (project / "shared/mine/keep").exists()


def test_stopping_a_run_ends_its_build(project, monkeypatch):
    project.write("bin/micromamba", f"#!/bin/sh\necho $$ > {project / 'pid'}\nexec sleep 60").chmod(0o755)
    monkeypatch.setenv("PATH", str(project / "bin"), prepend=os.pathsep)
    project.write("env.yml", "")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run, 'task A { shell "true" env conda "env.yml" } pipeline Main { use A }')
        (pid,) = until(lambda: project.lines("pid"))
        pipec.stop("last")
        assert running.result(20).status == "cancelled"
    until(lambda: not is_running(pid), 5)


SAME_AS_WITHOUT = {
    "values": ("return [f.name, t.year, d.seconds, text]", "Json"),
    "context": ("import pipec; c = pipec.context(); return [c.step, c.attempt, c.cpus, c.memory]", "Json"),
    "file": ("import pipec; p = pipec.context().dir / 'a'; p.write_text('x'); return p", "File"),
    "relative": ("return 'main.pipe'", "File"),
    "dataclass": ("import dataclasses; return dataclasses.make_dataclass('P', ['x'])(1)", "Json"),
    "attributes": ("import types; return types.SimpleNamespace(x=1, y=object())", "Point"),
    "named tuple": ("import collections; return [collections.namedtuple('P', 'x')(1)]", "List<Point>"),
    "generator": ("yield 1; yield 2", "List<Int>"),
    "coroutine": ("import asyncio; await asyncio.sleep(0); return 3", "Int"),
    "time": ("return t + d", "Time"),
    "set": ("return {1}", "Json"),
    "keys": ("return {1: 2}", "Json"),
    "nan": ("return float('nan')", "Float"),
    "exception": ("import json; print('logged'); json.loads('')", "Json"),
    "module": ("import helper; return helper.VALUE", "Int"),
}


def test_python_behaves_as_it_does_with_no_environment(project):
    project.write("helper.py", "VALUE = 5")
    given = 'f: File = "main.pipe", t: Time = "2020-01-02T00:00:00Z", d: Duration = 90s, text: Text = "\'$x\\n"'
    tasks = [
        f'task T{n}({given}) -> {result} {{ python """{body}""" env pip "greeting==1.0" }}'
        for n, (body, result) in enumerate(SAME_AS_WITHOUT.values())
    ]
    uses = " ".join(f"use T{n}" for n in range(len(tasks)))
    project.write("main.pipe", "\n".join(["type Point { x: Int }", *tasks, f"pipeline Main {{ {uses} }}"]))

    def outcomes(**options):
        folder = project.run(keep_going=True, **options).run_id
        return {
            name: (str(step.result).replace(folder, ""), step.error, step.log and Path(step.log).read_text())
            for name, step in zip(SAME_AS_WITHOUT, show_run(here(), "last").steps, strict=True)
        }

    assert outcomes() == outcomes(no_env=True)


def test_python_can_be_retried_on_its_exception_timed_out_and_lost(project):
    body = "import pipec, json\nif pipec.context().attempt == 1: json.loads('')\nreturn 1"
    assert project.run(python(body, more='retry 1 backoff 1ms on "json.JSONDecodeError"')).outputs == {"value": 1}
    assert project.run(python("import time; time.sleep(60)", more="timeout 200ms")).error.code == "step_timeout"
    assert project.run(python("import os; os._exit(0)")).error.code == "worker_lost"
    project.run(python("x = 1\nraise KeyError"))
    assert 'main.pipe", line 3' in show_run(here(), "last").steps[0].traceback


def test_python_streams_through_channels(project):
    source = '''
        task Emit -> chan<Text> { python """
            import os, time
            yield "a\\nb"
            while not os.path.exists("seen"): time.sleep(0.02)
            yield "c"
        """ env pip "greeting==1.0" }
        task Read(items: chan<Text>) -> List<Text> { python """
            return [(open("seen", "w"), item)[1] async for item in items]
        """ env pip "greeting==1.0" }
        pipeline Main -> List<Text> { use Emit -> Read use Read -> output }
    '''
    assert project.run(source).outputs == {"value": ["a\nb", "c"]}


def test_a_conda_environment_is_activated(project, channel):
    project.write("envs/tool.yml", f"channels: [{channel}, nodefaults]\ndependencies: [tool]")
    source = """
        task Use -> Text { shell "tool" env conda "envs/tool.yml" }
        pipeline Main -> Text { use Use -> output }
    """
    run = project.run(source)
    assert run.outputs == {"value": "tool active"}, run.error
    assert show_run(here(), "last").environments[0].packages == {"tool": "3.1"}

    project.write("envs/tool.yml", f"channels: [{channel}, nodefaults]\ndependencies: [nonesuch]")
    error = project.run().error
    assert error.code == "env_failed" and "nonesuch" in error.message


def test_an_archive_holds_the_environments_files(project):
    project.write("needs.txt", "-c pins.txt\ngreeting")
    project.write("pins.txt", "greeting==1.0")
    project.write("main.pipe", VERSION)
    project.command("export", "main.pipe", "-o", "packed.zip")
    assert "pins.txt" in project.command("inspect", "packed.zip", "--json").stdout
