import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import pipec
from driving import until
from pipec_model.errors import PipecError
from pipec_runtime.jobs.context import context
from pipec_runtime.stages.perform import release
from stepping import failure, fields, log, value
from stepping import job as job

PYTHON = "PythonStage"


def function(job, reference, result="Json", **more):
    return job(PYTHON, None, result, program={"function": reference}, **more)


@pytest.mark.parametrize(
    "body",
    [
        "return [1]",
        "yield 1",
        "import asyncio\nreturn await asyncio.sleep(0, [1])",
        "import asyncio\nyield await asyncio.sleep(0, 1)",
    ],
)
def test_every_kind_of_function_runs(job, body):
    assert value(job(PYTHON, body, "List<Int>")) == [1]


def test_arguments_are_copies_with_paths(job, project):
    given = {"rows": ("Json", [[1]]), "file": ("File", str(project.write("a.txt", "hi")))}
    assert value(job(PYTHON, "rows[0].append(2)\nreturn file.read_text()", "Text", given)) == "hi\n"
    assert given["rows"][1] == [[1]]


def test_a_body_fails_at_its_line_in_the_pipe_file(job, project):
    project.write("main.pipe", 'task Step { python """\n    x = 0\n    return 1 / x\n""" }')
    source = {"file": "main.pipe", "line": 1, "action_line": 2}
    failed = failure(job(PYTHON, "x = 0\nreturn 1 / x", "Int", source=source))
    assert failed.message == "ZeroDivisionError: division by zero"
    assert failed.traceback.splitlines()[1:-1] == [
        f'  File "{project / "main.pipe"}", line 3, in step',
        "    return 1 / x",
    ]


def test_a_traceback_holds_only_the_users_frames(job, project):
    project.write("errors.py", "class Busy(OSError): pass")
    project.write(
        "work.py", "import errors\nasync def go():\n    try: 1 / 0\n    except Exception: raise errors.Busy('later')"
    )
    failed = failure(function(job, "work:go"))
    assert {"Busy", "errors.Busy", "OSError", "BaseException"} <= set(failed.causes)
    assert failed.traceback.count("File ") == failed.traceback.count("work.py") == 2
    assert failed.traceback.endswith("\nerrors.Busy: later\n")


@pytest.mark.parametrize("name", ["SystemExit", "KeyboardInterrupt", "GeneratorExit"])
def test_any_exception_fails_the_step(job, name):
    assert failure(job(PYTHON, f"raise {name}", {})).message == name


def test_what_cannot_be_imported_is_named(job, project):
    project.write("work.py", "x = 1")
    project.write("broken.py", "def (")
    assert "`go`" in failure(function(job, "work:go")).message
    assert "'absent'" in failure(function(job, "absent:go")).message
    shown = failure(function(job, "broken:go")).traceback
    assert "broken.py" in shown and shown.count("File ") == 1


def test_folders_keep_their_own_modules(job, project):
    for name in "ab":
        project.write(
            f"{name}/work.py",
            "\ndef go():\n    import lib.names\n    from lib import other\n    return lib.names.NAME + other.NAME",
        )
        project.write(f"{name}/lib/names.py", f"NAME = '{name}'")
        project.write(f"{name}/lib/other.py", "from .names import NAME")
    assert [value(function(job, "work:go", module=f"{name}/x.pipe")) for name in "aba"] == ["aa", "bb", "aa"]
    assert value(job(PYTHON, "from work import go\nreturn go()", "Text", module="b/x.pipe")) == "bb"


def test_a_module_beside_the_file_comes_first_but_a_plain_folder_does_not(job, project):
    project.write("calendar.py", "def go(): return 'mine'")
    project.write("html/index.html", "")
    assert value(function(job, "calendar:go")) == "mine"
    assert value(function(job, "html:escape", given={"s": ("Text", "<")})) == "&lt;"


def test_an_edited_module_is_read_afresh_by_the_next_run(job, project):
    for number in (1, 2):
        os.utime(project.write("work.py", f"def go(): return {number}"), (0, 0))
        made = function(job, "work:go")
        assert value(made) == number
        release(made.task.place)


def test_prints_go_to_the_log_and_a_quiet_step_has_none(job, project, capsys):
    assert fields(job(PYTHON, "pass", {})) == {} and not (project / "files").exists()
    made = job(PYTHON, "import sys\nprint('é')\nprint('b', file=sys.stderr)", {})
    fields(made)
    print("outside")
    assert log(made) == "é\nb\n" and capsys.readouterr() == ("outside\n", "")


def test_the_context_describes_the_step(job):
    body = "import pipec\nc = pipec.context()\nreturn {'d': c.dir, 'is': [c.step, c.attempt]}"
    made = job(PYTHON, body, {"d": "Dir", "is": "Json"})
    assert fields(made) == {"d": made.folder, "is": ["Step", 1]}
    with pytest.raises(PipecError, match="running Python step"):
        context()


def test_a_change_of_folder_does_not_reach_the_next_step(job, project):
    fields(job(PYTHON, "import os\nos.mkdir('in')\nos.chdir('in')", {}))
    assert value(job(PYTHON, "import os\nreturn os.getcwd()", "Text")) == str(project.path)


def test_what_an_import_does_to_the_environment_lasts(job, project, monkeypatch):
    monkeypatch.setenv("SET_ONCE", "no")
    project.write("settings.py", "import os; os.environ['SET_ONCE'] = 'yes'")
    body = "import os, settings\nfound = os.environ['SET_ONCE']\nos.environ['SET_ONCE'] = 'spoilt'\nreturn found"
    assert [value(job(PYTHON, body, "Text")) for _ in range(2)] == ["yes", "yes"]


def test_a_module_goes_by_its_own_name_until_the_run_ends(job, project):
    project.write("shapes.py", "def area(side): return side * side")
    body = """
        import importlib, multiprocessing
        found = importlib.import_module("shapes")
        import shapes
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return [found is shapes, shapes.__name__, pool.apply(shapes.area, [3])]
    """
    search_path = sys.path.copy()
    made = job(PYTHON, body, "Json")
    assert value(made) == [True, "shapes", 9]
    release(made.task.place)
    assert "shapes" not in sys.modules and sys.path == search_path


def test_a_module_with_a_name_of_pythons_is_only_the_users(job, project):
    project.write("json.py", "def loads(text): return 'mine'")
    assert value(job(PYTHON, "import json\nreturn json.loads('1')", "Text")) == "mine"
    assert sys.modules["json"].loads("1") == 1


def test_a_neighbour_in_a_subfolder_is_pointed_out(job, project):
    project.write("subfolder/work.py", "import neighbour")
    project.write("subfolder/neighbour.py", "")
    assert "write `from . import neighbour`" in failure(function(job, "subfolder.work:go")).message


@pytest.mark.parametrize(
    "data", ["\ufeffdef go():\r\n\treturn 'é'".encode(), b"# coding: latin-1\ngo = lambda: '\xe9'"]
)
def test_a_module_is_read_as_python_reads_it(job, project, data):
    (project / "saved.py").write_bytes(data)
    assert value(function(job, "saved:go")) == "é"


@pytest.mark.parametrize("item", ["1", "await asyncio.sleep(0)", "[[0] * 9]", "{'a': 'x' * 99}"])
def test_an_endless_generator_is_cut_off(job, monkeypatch, item):
    monkeypatch.setattr("pipec_runtime.jobs.results.MAX_ELEMENTS", 10)
    monkeypatch.setattr("pipec_runtime.jobs.results.MAX_CHARACTERS", 50)
    body = f"import asyncio\nfor _ in range({11 if item[0] in '1a' else 1}): yield {item}\nraise ValueError"
    assert "more than 10 elements" in failure(job(PYTHON, body, "Json"), "limit_exceeded").message


def test_a_plain_folder_does_not_hide_an_installed_namespace_package(job, project, monkeypatch):
    project.write("site/cloud/blobs.py", "def go(): return 1")
    project.write("cloud/deploy.yml", "")
    monkeypatch.syspath_prepend(project / "site")
    assert value(function(job, "cloud.blobs:go")) == 1


def test_a_module_keeps_its_name_where_the_search_path_reaches_it_by_a_link(job, project, monkeypatch):
    project.write("named.py", "def go(): return __name__")
    os.symlink(".", "link")
    monkeypatch.syspath_prepend(project / "link")
    assert value(function(job, "named:go")) == "named"


def test_another_folders_module_is_not_found_by_chance(job, project):
    project.write("a/work.py", "def go(): return 1")
    assert value(function(job, "work:go", module="a/x.pipe")) == 1
    assert "No module named 'work'" in failure(job(PYTHON, "import work", {})).message


def test_runs_that_overlap_on_threads_leave_the_environment_as_it_was(project):
    wait = "import os, time\\nwhile not os.path.exists('{}'): time.sleep(0.01)"
    bodies = (
        "import os; os.environ['SPOILT'] = ''\\n" + wait.format("began"),
        "open('began', 'w').close()\\n" + wait.format("ended"),
    )
    for name, body in zip("ab", bodies, strict=True):
        project.write(f"{name}.pipe", f'task T {{ python "{body}" }} pipeline Main {{ use T }}')
    with ThreadPoolExecutor() as pool:
        first = pool.submit(pipec.run, "a.pipe")
        first.add_done_callback(lambda _: project.write("ended", ""))
        until(lambda: "SPOILT" in os.environ)
        assert pipec.run("b.pipe").status == first.result().status == "completed"
    assert "SPOILT" not in os.environ
