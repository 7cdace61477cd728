"""Arguments, `let`, `for`, `if` and `return`: what they lower to, and what they give."""

import json
import subprocess
import sys
from random import Random

import pytest

import pipec
from checking import MAIN, build, check, codes, validated, workspace
from mutating import damaged_graph, try_graph, try_source
from pipec.api.test_blocks import find_tests, run_test
from pipec_compiler.lower.ir_json import ir_json
from pipec_model.graph.document import graph_bytes
from pipec_model.graph.fingerprint import fingerprint

TASKS = """
type Point { x: Float, tag: Text = "none" }
let STEP = 10
task Add(a: Int, b: Int = STEP) -> Int { return a + b }
task Halve(n: Int) -> (half: Int, rest: Int) { return {"half": n / 2, "rest": n % 2} }
task Exact(n: Int) -> Int { return 12 / (n % 2) }
task Sum(ns: List<Int>) -> Int { return ns.sum() }
task Maybe(n: Int?) -> Int { return n ?? -1 }
task Plot(point: Point) -> Point { return point }
task Emit(n: Int) -> chan<Int> { send each [n, n] }
task Drain(items: chan<Int>) -> Int { return items.sum() }
switch Big(n: Int) { case yes when n > 2 }
map Each(items: List<Int>) -> List<Int> {}
pipeline Double(n: Int) -> Int { use Add(n, n) return Add }
"""


def main(body, gives="Json"):
    return f"{TASKS} pipeline Main(n: Int = 5, xs: List<Int> = [1, 2, 3]) -> {gives} {{\n{body}\n}}"


def edges(graph):
    return [(each.source, each.port, each.target, each.input, each.alias) for each in graph.edges]


def test_names_as_arguments_are_the_edges_of_arrows():
    arguments = build(main("use Halve(n) use Add(Halve.half, Halve.rest) return Add"))
    arrows = build(main("use input.n -> Halve use Halve.half -> Add.a use Halve.rest -> Add.b use Add -> output"))
    assert (edges(arguments), arguments.order) == (edges(arrows), arrows.order)


def test_an_expression_has_an_edge_for_each_thing_that_it_reads():
    graph = build(main("use Halve(n) use Add(Halve.half * n + n + STEP) as Plus return 1"))
    _, plus = graph.nodes
    assert (plus.id, plus.uses, plus.inputs["a"].expression) == ("Plus", "Add", "Halve.half * n + n + STEP")
    assert edges(graph)[1:] == [("Halve", "half", "Plus", "a", "Halve.half"), ("input", "n", "Plus", "a", "n")]
    assert {name: each.value for name, each in graph.constants.items()} == {"STEP": 10}


def test_blocks_are_named_for_what_was_written():
    graph = build(
        main("for x in xs { if x > 1 { for x in xs { } } if true { } } let x_2 = 1 for y in xs as L { } return 1")
    )
    assert graph.order == ["x", "if", "x_3", "if_2", "x_2", "L"]
    loop, switch, *_ = graph.nodes
    assert (loop.body, switch.cases[0].body) == (["if", "x_3", "if_2"], ["x_3"])


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("for x in xs { use x -> Add.a } return Add", [11, 12, 13]),
        ("for x in xs { let a = x } for x in a { let b = x * loop.index } return b", [0, 2, 6]),
        (
            "for x in xs { use Exact(x) let bad = Exact.error } return [Exact, bad.map(e, e.step)]",
            [[12, 12], ["x[1]/Exact"]],
        ),
        ("for x in xs as L { use Exact(x) } return Exact ?? [size(L.error.code)]", [11]),
        ("for x in xs { use Emit(x) use Drain(Emit) } return Drain", [2, 4, 6]),
        ("for x in xs { use Halve(x) } return [Halve[2].rest, Halve.half]", [1, [0, 1, 1]]),
        ("if n > 9 { use Exact(1) -> Add.a } use Maybe(Add) return Maybe", -1),
        ("use Add(n) use Sum(Add) return Sum", 15),
        ("use Big(1) use Add(Big.yes) return Add ?? Big.otherwise", 1),
        ('let point = {"x": n} use Plot(point) return Plot', {"x": 5.0, "tag": "none"}),
        ("use Double(n) use Double(Double) as Again return Again", 20),
        ("use Each(xs) use Add(Each.item) -> Each.end use Sum(Add) return [Each, Sum]", [[11, 12, 13], 36]),
        ("use Each(xs) for y in lists.range(Each.item) { let z = y } use Sum(z) -> Each.end return Each", [0, 1, 3]),
        ("for x in [1, 2] { use Each([x, n]) use Add(Each.item, x) -> Each.end } return Add", [[2, 6], [4, 7]]),
        ("use Each(xs) if n > 2 { use Add(Each.item) } use Maybe(Add) -> Each.end return Each", [11, 12, 13]),
    ],
)
def test_a_value(project, body, value):
    assert project.run(main(body)).outputs == {"value": value}


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        ("use Halve(n) return Halve", {"half": 2, "rest": 1}),
        ('return n > 9 ? {"half": 1, "rest": 2} : {"half": 3}', {"half": 3, "rest": None}),
        ('return dyn({"half": n})', {"half": 5, "rest": None}),
        ('if n > 9 { let r = 1 } return {"half": n, "rest": r}', {"half": 5, "rest": None}),
    ],
)
def test_named_outputs(project, body, outputs):
    assert project.run(main(body, "(half: Int, rest: Int?)")).outputs == outputs


@pytest.mark.parametrize(
    "body",
    [
        "let y = x.n if y != null { use Add(y) }",
        "if x.n == null { } else if true { let y = x.n use Add(y) }",
        "if has(x.n) && true { use Add(x.n) }",
        "use Same(x.n) if Same.value != null { if true { use Add(Same.value) } }",
    ],
)
def test_a_branch_knows_what_is_not_null(project, body):
    source = f"""{TASKS} type Row {{ n: Int? }} task Same(n: Int?) -> Int? {{ return n }}
        pipeline Main(rows: List<Row>) -> List<Int> {{ for x in rows {{ {body} }} return Add }}"""
    assert project.run(source, {"rows": [{"n": 1}, {}]}).outputs == {"value": [11]}
    assert validated(build(source))[1] == []


def test_a_failure_shows_the_argument_or_the_task(project):
    project.write("main.pipe", main("use Exact(\n10 / n) as Other return Other"))
    assert "| 10 / n) as Other" in project.command("run", "main.pipe", "-i", "n=0").stderr
    assert "| task Exact(" in project.command("run", "main.pipe").stderr


def test_the_fix_adds_the_missing_use():
    source = "task Load -> Int { return 1 }\npipeline Main -> Int {\n    return Load + 1\n}"
    (found,) = check(source)
    (edit,) = found.fix.edits
    fixed = source[: edit.span.start] + edit.text + source[edit.span.end :]
    assert (found.code.id, codes(fixed)) == ("T0002", []) and "\n    use Load\n    return" in fixed


@pytest.mark.parametrize(
    "source",
    [
        "pipeline Main -> (a: Int, b: Int) { return {a: 1, b: 2} }",
        "pipeline Main -> Json { let both = [{a: 1, b: 2}] return both }",
        "task Both -> Json { return {a: 1, b: 2} }",
    ],
)
def test_keys_without_quotes_are_one_mistake(source):
    (found,) = check(source)
    for edit in reversed(found.fix.edits):
        source = source[: edit.span.start] + edit.text + source[edit.span.end :]
    assert codes(source) == [] and '{"a": 1, "b": 2}' in source


@pytest.mark.parametrize(("test", "expected"), [("x != null", []), ("true", ["S0004"])])
def test_a_filter_may_drop_the_nulls_of_a_literal(test, expected):
    assert codes(f"task Known(a: Int?, b: Int) -> List<Int> {{ return [a, b].filter(x, {test}) }}") == expected


def test_messages_use_the_terms_that_were_written():
    found = check(main("if n > 1 { use Add(n) } for x in xs { let y = x } use Halve(y) return Add", "Int"))
    assert [each.message for each in found] == [
        "`y` gives `List<Int>`, but `Halve` takes `n` as `Int`",
        "in `Main`, the output `value` gets no value when `n > 1` is false",
    ]


def test_pipelines_with_arguments_make_no_cycle_together():
    assert codes(TASKS + "pipeline A { use Add(1) use Exact(Add) } pipeline B { use Exact(1) use Add(Exact) }") == []


def test_every_expression_reads_constants(project):
    project.write("lib.pipe", "let BASE = 2 let LESS = -BASE task Scale(n: Int) -> Int { return n * BASE }")
    source = """
        import Scale, LESS as DOWN from "lib.pipe"
        let BASE = DOWN + LATER
        let LATER = 7
        let START = timestamp("2026-01-01T00:00:00Z")
        type Row { n: Int = BASE }
        state seen: Int = BASE
        task Show(row: Row, label: Text = flow.name + string(DOWN)) -> Text {
            template "{{ label }} {{ row.n + BASE }}"
        }
        task Hide(BASE: Int) -> Int { return BASE }
        pipeline Main(n: Int = LATER) -> Json {
            use Scale(BASE) use Show({}) use Hide(n)
            return [Scale, Show, Hide, state.seen, START + 1h]
        }
        test "all" { run Main with n = DOWN mock Scale returns LATER expect output[0] - output[2] == LATER - DOWN }
    """
    assert project.run(source).outputs["value"] == [10, "Main-2 10", 7, 5, "2026-01-01T01:00:00Z"]
    assert [run_test(*each).passed for each in find_tests([MAIN])] == [True]


def test_a_changed_constant_is_not_reused(project):
    source = "let K = 1 task A -> Int { python 'return k' with k = K cache } pipeline Main -> Int { use A return A }"
    assert [project.run(source.replace("1", k)).outputs["value"] for k in "12"] == [1, 2]


TESTED = main(
    "use Add(1) as One for x in xs key 'k' + string(x) { use Add(x) } use Double(n) return [One, Add, Double]"
)


@pytest.mark.parametrize(
    ("mocks", "output"),
    [
        ("mock Add returns 0", [0, [0, 0, 0], 0]),
        ("mock One returns 0", [0, [11, 12, 13], 10]),
        ("mock Add returns a mock One returns 0", [0, [1, 2, 3], 5]),
        ("mock Double returns 0", [11, [11, 12, 13], 0]),
    ],
)
def test_a_mock_covers_every_use_or_one(project, mocks, output):
    project.write("main.pipe", f'{TESTED} test "t" {{ run Main {mocks} expect output == {output} }}')
    assert [run_test(*each).unmet for each in find_tests([MAIN])] == [[]]


@pytest.mark.parametrize(
    ("step", "is_known"),
    [("x[k1]/Add", True), ("x", True), ("Double/Add", True), ("One", True), ("Add", False), ("x[k1]/One", False)],
)
def test_step_ids_follow_the_blocks(step, is_known):
    found = codes(f'{TESTED} test "t" {{ run Main expect steps["{step}"].status == "completed" }}')
    assert found == ([] if is_known else ["S0003"])


def test_the_ir_keeps_the_statements():
    module = workspace(main("parallel for x in xs { use Add(x + 1) as A } return A")).module(MAIN)
    group, result = ir_json(module)["pipelines"][-1]["connections"]
    (use,) = group["parallel"][0]["blocks"]["item"]
    assert (use["node"], use["uses"], result["return"][0]["value"]) == ("A", "Add", "A")
    assert use["arguments"] == [
        {"input": "a", "type": "Int", "value": "x + 1", "reads": {"x": {"from": "x", "port": "item"}}}
    ]


def test_a_check_with_calls_and_blocks_does_not_load_networkx(project):
    project.write("main.pipe", TESTED + " task Old -> Int { call Double with n = 1 }")
    script = "import pipec, sys; print(pipec.check('main.pipe'), 'networkx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[] False\n"


def random_body(random, names, depth=0):
    """Statements that are often right. `names` gets each node's name."""

    def value():
        name = random.choice([*names[-4:], "n", "1"])
        forms = ["{}", "{}", "dyn({})", "dyn({})", "dyn({}) ?? 0", "size(string(dyn({}.error ?? 0)))", "dyn({})[0]"]
        return random.choice(forms[:5] if name in "n1" or name[0] == "x" else forms).format(name)

    for _ in range(random.randint(1, 3)):
        name, kind = f"N{len(names)}", random.randrange(9 if depth < 3 else 6)
        if kind < 3:
            yield f"use {random.choice(['Add', 'Exact', 'Maybe', 'Double'])}({value()}) as {name}"
        elif kind == 3:
            yield f"let {name} = {value()}"
        elif kind == 4:
            yield f"use Each(xs) as {name}L use Add({name}L.item, {value()}) as {name} -> {name}L.end"
        elif kind == 5:
            yield f"use Maybe as {name}" + "".join(f" use {x} -> {name}.after" for x in names[-2:] if x[0] == "N")
        elif kind == 6:
            yield f"if dyn({value()}) == 1 {{ {' '.join(random_body(random, names, depth + 1))} }}"
            yield f"else {{ {' '.join(random_body(random, names, depth + 1))} }}"
        else:
            head = f"{random.choice(['', 'parallel'])} for x{depth} in [{value()}] {random.choice(['', 'key n'])}"
            names.append(name)
            yield f"{head} {{ let {name} = x{depth} {' '.join(random_body(random, names, depth + 1))} }}"
        if kind < 6:
            names.append(name)


def random_program(random):
    names = []
    return main(f"{' '.join(random_body(random, names))} return {random.choice(names)}")


def test_a_built_graph_is_read_back_as_it_is_with_the_same_warnings():
    random, built = Random(0), []
    for source in (random_program(random) for _ in range(60)):
        found = check(source)
        if all(each.severity != "error" and each.code.id != "T0001" for each in found):
            built.append(graph := build(source))
            again, in_graph = validated(graph)
            assert graph_bytes(again) == graph_bytes(graph), source
            assert {x.code.id for x in in_graph} == {x.code.id for x in found} - {"S0005", "T0003", "T0004"}, source
    assert len(built) > 15
    documents = [json.loads(graph_bytes(graph)) for graph in built]
    for graph, document in zip(built[:8], documents, strict=False):
        assert fingerprint(try_graph(json.loads(json.dumps(document, sort_keys=True)))) == fingerprint(graph)
    assert any([try_graph(damaged_graph(each, documents, random)) for each in documents * 3])  # noqa: C419


@pytest.mark.parametrize(
    "value", ["[0.5].sum() / 2", "dyn(n) * 1.5", "[timestamp(n)].max() + 1h", "[1s].sortBy(d, d)", '{"a": n}.a']
)
def test_checking_an_argument_again_does_not_change_it(value):
    graph = build(main(f"let a = {value} return a"))
    assert graph_bytes(validated(graph)[0]) == graph_bytes(graph)


@pytest.mark.parametrize(("value", "found"), [("a", ["T0016"]), ("a.sort()", []), ("kept", [])])
def test_a_list_has_its_gaps_under_another_name(value, found):
    loop = "for x in xs { if x > 1 { let a = x } let kept = a ?? null }"
    assert codes(main(f"{loop} let b = {value} let c = b return c[0]")) == found


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("for x in xs { use Add(x) } use Sum(xs) use Add -> Sum.after return Sum", "`use x.ok -> Sum.after`"),
        ('use Plots("points.csv") return Plots', "`stage SheetStage`"),
    ],
)
def test_advice_fits_what_was_meant(body, advice):
    (found,) = check(main(body) + "task Plots(points: List<Point>) -> Int { return size(points) }")
    assert advice in found.help


def test_an_allowance_covers_a_block():
    body = "// pipec: allow T0016\nfor y in xs { for x in xs { if x > 1 { let a = x } } let b = a[0] } return 1"
    assert codes(main(body)) == [] and len(try_source(main(body))) == 2


def test_names_in_a_written_graph_get_their_edges(project):
    def let(name, value, type="Int"):
        return {"id": name, "type": "let", "inputs": {"value": {"type": type, "value.$": value}}}

    loop = {"id": "each", "type": "for", "variable": "x", "body": ["square"]}
    graph = {
        "format": "pipec.graph/1",
        "name": "Squares",
        "inputs": {"n": {"type": "Int"}},
        "outputs": {"total": {"type": "Int", "value.$": "square.sum() + extra"}},
        "nodes": [
            let("square", "x * x"),
            loop | {"inputs": {"items": {"type": "List<Int>", "value.$": "lists.range(n)"}}},
            {"id": "an odd id", "type": "stage", "stage": "PythonStage", "program": {"text": "return {'k': 100}"}},
        ],
        "edges": [{"from": "an odd id", "port": "k", "to": "output", "input": "total", "as": "extra"}],
    }
    assert pipec.run(graph, {"n": 4}).outputs == {"total": 114}
    graph["edges"][0]["as"] = "other"
    assert [each.code for each in pipec.check(graph)] == ["S0003", "T0005"]
    graph["nodes"][1]["body"] += ["each", "gone"]
    assert {"G0001", "T0002"} <= {each.code for each in pipec.check(graph)}
