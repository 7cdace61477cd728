import pytest
from msgspec.structs import astuple

from driving import here
from pipec.api.compile import compile_file
from pipec.api.placement import plan_for


def plan_of(project, source, executor=None):
    return plan_for(here(), compile_file(project.write("main.pipe", source)).graph, executor)


def test_loops_and_calls_are_followed(project):
    source = """
        task Emit() @a -> chan<Int> { send 1 }
        map Each(items: chan<Int>) -> List<Int> {}
        task Deep(n: Int) @b -> Int { python "return n" }
        task Last() @a {}
        pipeline Inner(n: Int) -> Int { use input -> Deep use Deep -> output }
        task Call(n: Int) -> Int { call Inner  timeout 1m }
        pipeline Main {
            use Emit -> Each
            use Each.item -> Call
            use Call -> Each.end
            use Each.ok -> Last.after
        }
    """
    plan = plan_of(project, source)
    assert plan.placements == {"a": ["Emit", "Last"], "default": ["Each/Call"], "b": ["Each/Call/Deep"]}
    assert [astuple(bridge) for bridge in plan.bridges] == [
        ("Emit.value", "Each.items", "chan", "Int", "memory"),
        ("Each.ok", "Last.after", "order", None, "memory"),
        ("Each/Call.n", "Each/Call/Deep.n", "value", "Int", "socket"),
        ("Each/Call/Deep.value", "Each/Call.value", "value", "Int", "socket"),
    ]


@pytest.mark.parametrize(
    ("executor", "action", "transport"),
    [
        ("threads", "python 'yield 1'", "memory"),
        ("threads", "python 'yield 1' timeout 1m", "socket"),
        ("processes", "python 'yield 1'", "socket"),
        ("processes", "shell 'echo 1'", "memory"),
        ("dask", "shell 'echo 1'", "dask.Queue"),
    ],
)
def test_the_transport_follows_the_settings(project, executor, action, transport):
    project.write("pyproject.toml", f'[tool.pipec]\nexecutor = "{executor}"')
    source = f"""
        task Emit() @a -> queue<Int> {{ {action} }}
        task Read(items: queue<Int>) {{}}
        pipeline Main {{ use Emit -> Read }}
    """
    assert [bridge.transport for bridge in plan_of(project, source).bridges] == [transport]
