"""A kept result is always what a new check or build would give."""

import importlib
import json
import os
import shutil
from pathlib import Path
from random import Random

import pytest

from driving import ROOT
from pipec.api import compile, kept_results
from pipec.api.diagnostics import published
from pipec.filesystem import Loader
from pipec_model.errors import PipecError
from pipec_model.graph.document import graph_bytes

MAIN = """\
import Shout from "lib/words.pipe"
import Given from "given.json"
task Add(n: Int) -> Int { python from "sums:add" }
task Apart(n: Int) -> Int { python from "apart:add" env pip from "needs.txt" }
task Page(n: Int) -> Text { template from "page.j2" }
pipeline Main(n: Int) -> Text { use Add(n) use Apart(Add) use Page(Apart) use Given() use Shout(Page) return Shout }
"""
WORDS = 'task Shout(text: Text) -> Text { shell from "shout.sh" }'
GRAPH = {"format": "pipec.graph/1", "name": "Given", "nodes": [{"id": "a", "type": "stage", "stage": "EmptyStage"}]}
ADD = "def add(n: int) -> int: ..."
# Each file's first content is sound. None is no file, and a Path is a link. Many changes keep the size.
CONTENTS = {
    "main.pipe": [MAIN, MAIN.replace("Add(n)", "Add(1)"), MAIN + "task A {} pipeline P { use A -> A }", "task"],
    "one/words.pipe": [WORDS, WORDS.replace(" }", " cache }"), Path("../two/words.pipe"), None],
    "two/words.pipe": [WORDS, WORDS.replace(" }", " retry 2 }")],
    "one/shout.sh": ['echo "$text"', 'echo "$TEXT"', "echo {text}", None],
    "two/shout.sh": ['echo "$text!"'],
    "lib": [Path("one"), Path("two")],
    "given.json": [json.dumps(GRAPH), json.dumps(GRAPH).replace('"a"', '"b"'), None],
    "sums.py": [ADD, ADD.replace("n: int", "n: str"), ADD.replace("add", "sub"), None],
    "sums/__init__.py": [None, ADD.replace("-> int", "-> str")],
    "apart.py": [None, ADD, ADD.replace("add", "sub")],
    "needs.txt": ["six", None],
    "page.j2": ["{{ n }}", "<{{ n }}>", "{{ m }}"],
}


@pytest.fixture
def made(project, monkeypatch):
    """A project in its first state, and the list of the results that had to be made."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / ".cache"))
    for name, (first, *_) in CONTENTS.items():
        put(name, first)
    made, observing = [], kept_results.observing
    monkeypatch.setattr(kept_results, "observing", lambda: made.append(1) or observing())
    return made


def put(name, content):
    path = Path(name)
    path.unlink(missing_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    elif content is not None:
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
        os.utime(path, (0, 0))
    importlib.invalidate_caches()


def outcome(name, fresh=False):
    path = Path(name)
    try:
        checked = (compile.check_afresh if fresh else compile.check_files)([path], Loader())
        if fresh:
            graph, found = compile.compile_afresh(path, None, Loader())
        else:
            graph, found = (compiled := compile.compile_file(path)).graph, compiled.diagnostics
    except PipecError as error:
        return error.message, error.diagnostics
    return graph_bytes(graph), [*map(published, checked)], [*map(published, found)]


def test_random_edits_never_leave_a_stale_result(made):
    random, seen = Random(0), set()
    changes = [(name, content) for name, contents in CONTENTS.items() for content in contents[1:]]
    for change in random.sample(changes * 2, len(changes) * 2):
        before = outcome("main.pipe")
        put(*change)
        after = outcome("main.pipe")
        assert after == outcome("main.pipe", fresh=True) == outcome("main.pipe"), change
        seen |= {change[0]} if after != before else set()
        if len(after) == 2 or random.random() < 0.6:
            put(change[0], CONTENTS[change[0]][0])
    assert seen >= set(CONTENTS) - {"two/words.pipe", "two/shout.sh"}


@pytest.mark.parametrize("name", ["main.pipe", "given.json"])
def test_nothing_is_made_twice(made, name):
    put("sums.py", CONTENTS["sums.py"][1])
    first = outcome(name)
    put("unrelated.py", "")
    assert outcome(name) == first == outcome(name, fresh=True)
    assert len(made) == 2


def test_a_kept_graph_is_written_as_a_new_one_is(made):
    for path in ROOT.glob("samples/**/*.pipe"):
        if "pipeline Main" in path.read_text("utf-8"):
            outcome(path)
            assert outcome(path) == outcome(path, fresh=True)


def test_other_code_makes_it_again(made, monkeypatch):
    outcome("main.pipe")
    monkeypatch.setattr(kept_results, "_code_version", lambda: "another")
    outcome("main.pipe")
    assert len(made) == 4


@pytest.mark.parametrize("harm", [lambda path: path.write_bytes(path.read_bytes()[:-9]), Path.unlink, None])
def test_a_damaged_cache_does_no_harm(made, harm):
    first, folder = outcome("main.pipe"), Path(".cache/pipec/compiler")
    for path in folder.iterdir() if harm else ():
        harm(path)
    if not harm:
        shutil.rmtree(folder)
        folder.write_text("in the way")
    assert outcome("main.pipe") == first
    assert len(made) == 4


def test_a_kept_build_names_the_same_dependencies(made, command):
    def rules():
        assert command("build", "main.pipe", "-o", "out.json", "--depfile", "out.d").status == 0
        return Path("out.d").read_text()

    assert "page.j2" in rules() == rules()
    put("main.pipe", "pipeline Main {}")
    assert "page.j2" not in rules()
