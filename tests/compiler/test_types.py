"""Choices, files with companions, times and map literals, from a source through its graph to a run."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import pipec
from checking import build, check, codes, validated
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.types import TIME, Record

TYPES = """
type Status = "tumour" | "normal"
type Kind = "tumour" | "normal" | "blood"
type Bam = File with ".bai"
type Both = File with ".bai", "^.md5"
"""


def run(source, **inputs):
    Path("main.pipe").write_text(source)
    return pipec.run("main.pipe", inputs)


@pytest.mark.parametrize(
    ("given", "wanted", "fits"),
    [
        ("Status", "Text", True),
        ("Status", "Kind?", True),
        ("Kind", "Status", False),
        ("Text", "Status", False),
        ("List<Bam>", "List<File>", True),
        ("Both", "Bam", True),
        ("File", "Bam", False),
        ("Bam", "Both", False),
        ("Time", "Text", False),
        ("Json", "Duration", True),
    ],
)
def test_what_fits(given, wanted, fits):
    source = f"{TYPES} task T(x: {wanted}) {{}} pipeline Main(x: {given}) {{ use input.x -> T.x }}"
    assert codes(source) == ([] if fits else ["T0007"])


@pytest.mark.parametrize(
    ("source", "code", "place"),
    [
        ('type S = "a" | "b" | "a"', "S0005", '"a"'),
        ('type B = Dir with ".x"', "S0005", "Dir"),
        ('type B = File with "../x"', "S0005", '"../x"'),
        ('type Text = "a" | "b"', "S0001", "Text"),
        (TYPES + 'task T(s: Status = "tumor") {}', "S0004", '"tumor"'),
        (TYPES + 'task T(s: Status) {} task U { call T with s = "blood" }', "S0004", '"blood"'),
        ('state since: Time = "yesterday"', "S0004", '"yesterday"'),
    ],
)
def test_mistakes(source, code, place):
    assert [(each.code.id, each.span.text) for each in check(source)] == [(code, place)]


def test_a_graph_holds_the_definitions():
    graph = build(TYPES + "task T {} pipeline Main(s: Status, b: Both, d: Duration = 1m) { use T }")
    assert graph.types == {"Status": ["tumour", "normal"], "Both": 'File with ".bai", "^.md5"'}
    assert (graph.inputs["d"].type, graph.inputs["d"].default) == ("Duration", "60s")
    assert validated(graph) == (graph, [])


def test_a_type_of_one_file_hides_the_built_in_one_only_there():
    source = 'import Stamp from "lib.pipe" type Time { hour: Int } pipeline Main(t: Time) { use Stamp }'
    graph = build(source, {"lib.pipe": "task Stamp -> Time { return timestamp(0) }"})
    types = GraphTypes(graph.types)
    assert isinstance(types.resolve(graph.inputs["t"].type), Record)
    assert types.resolve(graph.nodes[0].result) == TIME
    assert validated(graph)[1] == []


def test_times_pass_through_python_scripts_templates_and_state(project):
    source = """
        persistent state last: Time = "2026-01-01"
        task Py(t: Time, d: Duration) -> Time { python "assert t.tzinfo; return t + d * 2" }
        task Sh(t: Time) -> List<Time> { shell 'echo "$t"; echo 2026-03-01T03:00:00+01:00' }
        task Show(ts: List<Time>, gap: Duration = 0s) -> Text {
            template '{{ ts[1] }} {{ latest.format("%H:%M", "Europe/Oslo") }} {{ gap }}'
                with ts, latest = ts.max(), gap = ts.min() - state.last
            set state.last = ts.min()
        }
        pipeline Main(t: Time, d: Duration) -> Text {
            use input.t -> Py.t use input.d -> Py.d use Py -> Sh use Sh -> Show.ts use Show -> output
        }
    """
    first = run(source, t=datetime(2026, 3, 1, 2, tzinfo=UTC), d=timedelta(minutes=15))
    assert first.outputs["value"] == "2026-03-01T02:00:00Z 03:30 5104800s"
    assert run(source, t="2026-03-01T02:00:00Z", d="1h").outputs["value"] == "2026-03-01T02:00:00Z 05:00 0s"


def test_a_choice_is_checked_where_it_enters(project):
    source = (
        TYPES
        + """task T(s: Status) -> Status { shell 'echo "${s}s"' }
        pipeline Main(s: Status) -> Status { use input -> T use T -> output }"""
    )
    with pytest.raises(pipec.PipecError, match="did you mean `tumour`"):
        run(source, s="tumor")
    assert 'expected `tumour` or `normal`, but got "normals"' in run(source, s="normal").error.message


def test_a_graph_that_a_program_wrote_compares_durations_as_durations():
    graph = build("task T(a: Duration = 9s, b: Duration = 10s) -> Bool { return true } pipeline Main { use T }")
    graph.nodes[0].returns = "a < b"
    assert validated(graph)[0].nodes[0].returns == "duration(a) < duration(b)"
