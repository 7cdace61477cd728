import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import pipec

SIZES = """
    task Sizes(files: List<File>) -> List<Int> { python "return [file.stat().st_size for file in files]" }
    pipeline Main(files: List<File>) -> List<Int> { use input -> Sizes use Sizes -> output }
"""


def test_every_exported_name_is_there_and_documented():
    assert all(getattr(pipec, name).__doc__ for name in pipec.__all__)
    assert not hasattr(pipec, "nothing")


def test_importing_the_package_loads_none_of_its_layers():
    script = "import pipec, sys; print(*(name for name in sys.modules if name.startswith(('pipec', 'msgspec'))))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "pipec\n"


def test_a_built_graph_runs_on_paths(project):
    project.write("a.txt", "abc")
    graph = pipec.build(project.write("flows/main.pipe", SIZES))
    assert graph["folder"] == "flows"
    assert pipec.run(graph, {"files": [Path("a.txt")]}, jobs=1).outputs == {"value": [4]}


@pytest.mark.parametrize("graph", [{"format": "pipec.graph/1"}, {"format": object()}])
def test_data_that_is_no_graph_is_refused(project, graph):
    with pytest.raises(pipec.PipecError):
        pipec.run(graph)


def test_a_refusal_carries_the_diagnostics_that_check_gives(project):
    path = project.write("main.pipe", "pipeline Main { use X use Y }")
    with pytest.raises(pipec.PipecError, match=r"main\.pipe:1:21: error\[T0002\].*1 more") as raised:
        pipec.build(path)
    assert raised.value.code == "graph_invalid"
    assert pickle.loads(pickle.dumps(raised.value)).diagnostics == pipec.check(path)


def test_evaluate():
    assert pipec.evaluate("n * 2", {"n": 4}) == 8
    with pytest.raises(pipec.PipecError):
        pipec.evaluate("n")
