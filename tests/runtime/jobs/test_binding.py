import pytest

from pipec_model.graph.type_names import GraphTypes
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.results import Fields
from pipec_runtime.stages.perform import perform
from stepping import failure, fields, value
from stepping import job as job


def bound(job):
    return Binding(job.task.node, GraphTypes({}), job.task.state_types)


def test_arguments_come_from_constants_inputs_the_frame_and_expressions(job):
    arguments = {"const": {"a": [1], "b.$": "n + vars.k"}, "vars": {"c": "n", "d": "far", "e.$": "flow.name"}}
    made = job("PythonStage", "pass", given={"n": ("Int", 2)}, frame={"k": 5, "far": "x"}, arguments=arguments)
    assert bound(made).arguments(made.reads) == {"a": [1], "b": 7, "c": 2, "d": "x", "e": "Main"}
    assert bound(made).reads == {"vars.k", "vars.far", "flow.name"}


def test_a_frame_variable_with_no_value_is_named(job):
    assert "`far`" in failure(job("PythonStage", "pass", arguments={"vars": ["far"]})).message


def test_set_reads_the_old_state_and_the_actions_result(job):
    state = {"a": ("Int", 1), "b": ("Float", 2.0)}
    sets = {"a": "output", "b": "state.a"}
    outcome = perform(job("PythonStage", "return 7", "Int", state=state, set=sets, return_="output + state.a"))
    assert (outcome.fields, outcome.sets) == ({"value": 8}, {"a": 7, "b": 1.0})
    assert type(outcome.sets["b"]) is float


@pytest.mark.parametrize(
    "result",
    [
        "{'a': 1, 'extra': object()}",
        "types.SimpleNamespace(a=1, extra=object())",
        "collections.namedtuple('Pair', 'a extra')(1, 2)",
        "type('Lazy', (), {'a': property(lambda _: 1), 'extra': property(lambda _: 1 / 0)})()",
    ],
)
def test_named_outputs_take_declared_fields_and_defaults(job, result):
    ports = {"a": "Int", "b": "Text?", "c": {"type": "Float", "default": 3}, "d": {"type": "Int", "default.$": "n + 1"}}
    made = job("PythonStage", f"import collections, types\nreturn {result}", ports, {"n": ("Int", 1)})
    assert fields(made) == {"a": 1, "b": None, "c": 3.0, "d": 2}


@pytest.mark.parametrize(("result", "listed"), [("{'totl': 1}", "`totl`"), ("3", "`value`"), ("None", "no fields")])
def test_a_missing_field_lists_those_there_are(job, result, listed):
    failed = failure(job("PythonStage", f"return {result}", {"total": "Int"}), "output_missing")
    assert "`total`" in failed.message and listed in failed.message and failed.causes == ["StageOutputError"]


def test_with_no_declared_result_the_mapped_fields_are_taken(job):
    outputs = {"a": "x", "twice.$": "output.b * 2", "error": "Step.error"}
    assert fields(job("PythonStage", "return {'a': 1, 'b': 2}", outputs=outputs)) == {"a": 1, "twice.$": 4}
    failure(job("PythonStage", "return {'b': 2}", outputs=outputs), "output_missing")


@pytest.mark.parametrize(
    ("type", "result", "whole"),
    [
        ("Int", Fields({"n": 1}), 1),
        ("Map<Int>", Fields({"a": 1, "b": 2}), {"a": 1, "b": 2}),
        ("Int", Fields({"n": 1}, open=True), 1),
        ("Map<Int>", Fields({"n": 1}, open=True), {"n": 1}),
    ],
)
def test_one_output_is_the_whole_result(job, type, result, whole):
    made = job("EmptyStage", result=type)
    assert bound(made).finish(made.reads, result).fields == {"value": whole}


@pytest.mark.parametrize(("unnamed", "read"), [(True, "output"), (False, "output.value")])
def test_a_callees_unnamed_output_is_read_as_its_value(job, unnamed, read):
    made = job("EmptyStage", result="Int", return_=f"{read} + 1")
    assert bound(made).finish(made.reads, Fields({"value": 1}, unnamed=unnamed)).fields == {"value": 2}


def test_a_wrong_result_names_its_port(job):
    assert "`a`" in failure(job("PythonStage", "return {'a': True}", {"a": "Int"}), "type_mismatch").message


def test_an_expression_error_fails_the_step(job):
    assert "zero" in failure(job("EmptyStage", result="Int", given={"n": ("Int", 0)}, return_="1 / n")).message


def test_templates_render_escape_and_fail(job):
    given = {"x": ("Text", "<b>")}
    assert value(job("JinjaStage", "{{ x }} in {{ flow.name }}", "Text", given)) == "<b> in Main"
    assert value(job("JinjaStage", None, "Text", given, program={"text": "{{ x }}", "html": True})) == "&lt;b&gt;"
    assert failure(job("FailStage", "no {{ x }}", {}, given)).message == "no <b>"
    assert bound(job("FailStage", "{{ state.n }}")).reads == {"state.n"}


def test_an_output_with_no_value_names_what_should_have_fed_it(project):
    source = """
        task Fetch -> Int { fail "no" }
        task Note(problem: Error) {}
        pipeline Main -> Int { use Fetch -> output use Fetch.error -> Note }
    """
    assert project.run(source).error.message.endswith("none came from `Fetch` (main.pipe:1)")
