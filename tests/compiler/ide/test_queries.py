"""The queries, on files held in memory. `¦` marks the cursor."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipec_compiler.edit.rename import Refused
from pipec_compiler.ide import document_symbols, navigation
from pipec_compiler.ide.completion import complete
from pipec_compiler.ide.completion_items import declarations
from querying import MAIN, labels, opened, renamed

NODES = """
type Order { id: Int, tags: List<Text> }
state seen: Int = 0
task Number -> Int { return 1 }
task Other -> Int { return 2 }
task Word -> Text { return "a" }
task Numbers -> List<Int> { return [1] }
task Double(n: Int) -> Int { return n * 2 }
task Both(n: Int, text: Text) -> (n: Int, text: Text) { return {"n": n, "text": text} }
task Sum(all: List<Int>) -> Int { return all.sum() }
task Send -> chan<Int> { send 1 }
task Read(items: chan<Int>) -> Int { return size(items) }
switch Route(n: Int) { case big when n > 9 }
map Each(items: List<Int>) -> List<Int> {}
"""


@pytest.mark.parametrize(
    ("marked", "signature"),
    [
        ("pipeline P { use Dou¦ble }", "task Double(n: Int) -> Int"),
        ("pipeline P { use Dou¦ble -> }", "task Double(n: Int) -> Int"),
        ("pipeline P { use Each.it¦em -> Double }", "item: Int"),
        ("task T(o: Order) -> Int { return size(o.ta¦gs) }", "tags: List<Text>"),
        ("task T(os: List<Order>) -> Bool { return os.all(o, o¦.id > 1) }", "o: Order"),
        ('task T(os: List<Order>) -> Text { template "{% for o in os %}{{ o.i¦d }}{% endfor %}" }', "id: Int"),
        ("task T(t: Text) -> Text { return t.tr¦im() }", "Text.trim() -> Text"),
        ("task T { set state.se¦en = 1 }", "state seen: Int"),
        ("task T { stage Glob¦Stage }", "stage GlobStage(dir: Dir, pattern: Text) -> (value: List<File>)"),
    ],
)
def test_what_a_name_stands_for(marked, signature):
    assert navigation.mention_at(*opened(NODES + marked)).symbol.signature == signature


def test_inferred_ports_are_shown():
    workspace, path, offset = opened(NODES + "pipeline P { use Word -¦> Both; use Number.value -> Both.n }")
    assert navigation.connection_at(workspace, path, offset)[1] == "use Word.value -> Both.text  // carries Text"
    assert [(end.text, port) for end, port in document_symbols.omitted_ports(workspace, path)] == [
        ("Word", "value"),
        ("Both", "text"),
    ]


@pytest.mark.parametrize(
    ("marked", "some", "none"),
    [
        ("ta¦", "task pipeline", "use"),
        ("persistent ¦", "state", "task"),
        ("task T(o: ¦", "Order Int List", "Double"),
        ("task T -> List<Or¦ {}", "Order", "task"),
        ("task T {\n re¦\n}", "retry return shell", "use task"),
        ("task T {\n retry 2 ¦\n}", "backoff", "Double"),
        ("task T(o: Order) -> Int {\n return ¦\n}", "o state size", "output shell"),
        ('task T(o: Order) -> Int {\n shell "x"\n return ¦\n}', "o output", "shell"),
        ("task T(o: Order) -> Int { return o.¦ }", "id tags", "size o"),
        ("task T(o: Order) -> Int { return 1 + size(o.tags.¦", "map join", "id trim"),
        ("task T(os: List<Order>) -> Int { return os.map(o, o.tags[0].¦ }", "trim", "id map"),
        ("task T(os: List<Order>) -> Int { return os.filter(o, o.id > 1)[0].¦ }", "id", "trim"),
        ("task T { set state.¦ }", "seen", "id"),
        ('task T(o: Order) -> Text { template "{{ o.¦ }}" }', "id", "o"),
        ("task T { stage ¦ }", "GlobStage", "ShellStage"),
        ("task T { stage GlobStage with ¦ }", "dir pattern", "state"),
        ("task T { call ¦ }", "Double", "Route T"),
        ("switch S(o: Order) { case a when o.¦ }", "id", "case"),
        ("while W(n: Int) { ¦ }", "condition limit", "concurrency"),
        ("while W(n: Int) { condition loop.¦ }", "index", "n"),
        ("pipeline P {\n use Number\n ¦\n}", "use parallel", "Number"),
        ("pipeline P { use ¦ }", "input Number Each", "output Order"),
        ("pipeline P { use Route.¦ }", "big otherwise", "n"),
        ("pipeline P(a: Int) {\n use input.¦\n use Number -> \n}", "a", "Number"),
        ("pipeline P { use Word -> ¦ }", "Both Double.after Number", "Double Both.n Word"),
        ("pipeline P { parallel { use Word -> Both.¦ } }", "text after", "n"),
        ("pipeline P {\n use Other -> ¦\n use Number -> Double\n}", "Sum Route", "Double"),
        ('pipeline P { use Number }\ntest "t" { run P\n mock ¦ }', "Number", "Word"),
        ('pipeline P -> (a: Int) { use Number -> output }\ntest "t" { run P\n expect output.¦ }', "a", "id"),
    ],
)
def test_completion(marked, some, none):
    offered = labels(NODES + marked + "\ntask Last {}")
    assert set(some.split()) <= offered and not offered & set(none.split())


@pytest.mark.parametrize("marked", ["// ta¦", 'task T { shell "ec¦ho" }', "task ¦"])
def test_nothing_completes_in_free_text(marked):
    assert labels(marked) == set()


def test_an_import_completes_from_its_file():
    assert labels('import ¦ from "lib.pipe"', {"lib.pipe": "task A {}"}) == {"A"}


def test_snippets_parse():
    for offer in declarations():
        text = re.sub(r"\$\{\d:(.*?)\}", r"\1", offer.snippet).replace("-> $0", "-> output").replace("$0", "")
        assert opened(text)[0].module(MAIN).tree.diagnostics == ()


SOURCES = "Number Other Word Double Both.n Sum Send Read Route.big Route.otherwise Each.item Each.done"
# What later connections can still supply.
UNFINISHED = {"T0009", "T0013", "L0001", "L0002", "T0003", "T0004"}


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.data())
def test_every_end_offered_passes_check(data):
    text = NODES + "pipeline P -> Int {\nuse Numbers -> Each\nuse Each.index -> Each.end\n"
    for _ in range(6):
        line = f"use {data.draw(st.sampled_from([*SOURCES.split(), 'Double.error']))} -> "
        ends = sorted(labels(text + line + "¦\n}"))
        if ends:
            text += line + data.draw(st.sampled_from(ends)) + "\n"
            assert {found.code.id for found in opened(text + "}")[0].check(MAIN)} <= UNFINISHED


def test_no_query_fails_on_text_cut_anywhere():
    text = (
        'import A as B from "lib.pipe"\nstate s: List<Int> = [1]\n'
        'task T(o: Int = 1) -> (a: Int) { call B with o\n return {"a": [o].map(x, x)[0]} }\n'
        "pipeline P { parallel { use T.a -> B } }\n"
        'test "t" { run P mock T returns {"a": o} expect steps["T"].result.a }'
    )
    answers = 0
    for end in range(len(text) + 1):
        place = opened(text[:end] + "¦", {"lib.pipe": "task A(o: Int) {}"})
        answers += bool(navigation.mention_at(*place)) + bool(complete(*place))
        answers += bool(document_symbols.outline(*place[:2]))
    assert answers > len(text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            'task T(¦a: List<Int>) -> Text { template "{{ a }}{% for a in a %}{{ a }}{% endfor %} a" }',
            'task T(z: List<Int>) -> Text { template "{{ z }}{% for a in z %}{{ a }}{% endfor %} a" }',
        ),
        (
            "task T(¦a: List<Int>) -> Bool { return a.all(a, a > 0) }",
            "task T(z: List<Int>) -> Bool { return z.all(a, a > 0) }",
        ),
        ('task T(¦a: Int) { shell "echo $a" with a }', 'task T(z: Int) { shell "echo $a" with a = z }'),
        (
            "task T(¦a: Int, b: Int) {} task U(a: Int, b: Int) { call T } task V(a: Int) { call T with a, b = a }",
            "task T(z: Int, b: Int) {} task U(a: Int, b: Int) { call T with z = a, b } "
            "task V(a: Int) { call T with z = a, b = a }",
        ),
        ("task T(a: Int) {} task U(¦a: Int) { call T }", "task T(a: Int) {} task U(z: Int) { call T with a = z }"),
        (
            'task T -> (¦a: Int) { return {"a": 1} } task U -> Int { call T return output.a }',
            'task T -> (z: Int) { return {"z": 1} } task U -> Int { call T return output.z }',
        ),
        (
            'state a: Int = 0 task T { ask "{{ state.a }}" set state.a = state.¦a + 1 }',
            'state z: Int = 0 task T { ask "{{ state.z }}" set state.z = state.z + 1 }',
        ),
        ("type ¦A { next: A? } task T(a: List<A>) {}", "type z { next: z? } task T(a: List<z>) {}"),
        (
            'task ¦A {} pipeline P { use A } test "A" { run P mock A fails "A" expect steps["A"].handled }',
            'task z {} pipeline P { use z } test "A" { run P mock z fails "A" expect steps["z"].handled }',
        ),
        (
            'pipeline P(¦a: Int) -> Int { use input.a -> output } test "t" { run P with a = 1 }',
            'pipeline P(z: Int) -> Int { use input.z -> output } test "t" { run P with z = 1 }',
        ),
        (
            "switch S(n: Int = 1) { case ¦a when n > 0 } pipeline P { use S.a } "
            'test "" { run P expect steps.S.port == "a" }',
            "switch S(n: Int = 1) { case z when n > 0 } pipeline P { use S.z } "
            'test "" { run P expect steps.S.port == "z" }',
        ),
    ],
)
def test_rename(before, after):
    assert renamed(before, "z")["main.pipe"] == after


def test_rename_crosses_files_and_keeps_aliases():
    files = {"a.pipe": 'import T from "main.pipe" pipeline P { use T }', "b.pipe": 'import T as U from "main.pipe"'}
    assert renamed("task ¦T {}", "Z", files) == {
        "main.pipe": "task Z {}",
        "a.pipe": 'import Z from "main.pipe" pipeline P { use Z }',
        "b.pipe": 'import Z as U from "main.pipe"',
    }
    assert renamed('import T as U from "a.pipe" pipeline P { use ¦U }', "Z", {"a.pipe": "task T {}"}) == {
        "main.pipe": 'import T as Z from "a.pipe" pipeline P { use Z }',
        "a.pipe": "task T {}",
    }


def test_rename_finds_an_accent_however_it_is_saved():
    source = "task Caf\xe9 {} task Again { call Cafe\u0301 } pipeline P { use ¦Cafe\u0301 }"
    assert renamed(source, "Z")["main.pipe"] == "task Z {} task Again { call Z } pipeline P { use Z }"


def test_rename_reaches_a_template_file():
    assert (
        renamed('task T(¦a: Int) -> Text { template from "t.j2" }', "z", {"t.j2": "a {{ a }}"})["t.j2"] == "a {{ z }}"
    )


@pytest.mark.parametrize(
    ("marked", "new", "reason"),
    [
        ('task T(¦a: Int) { shell "echo $a" }', "z", "the script gets it by that name"),
        ('task T(¦a: Int) { python from "absent:f" }', "z", "the Python code gets it"),
        ('task T -> (¦a: Int) { python "return {}" }', "z", "the Python code gives it"),
        ('task T -> (¦a: File) { shell "touch $a" return {} }', "z", "finds its path"),
        ("task T(¦a: Int, b: Int = 1) {} pipeline P(a: Int) { use input -> T }", "z", "inferred port"),
        ("task T(¦a: Int) -> Bool { return [1].all(z, z > a) }", "z", "would hide it"),
        ("task ¦T {} task U {}", "U", "declared twice"),
        ("task ¦T {}", "input", "reserved"),
        ("task ¦T {}", "a b", "is no name"),
        ("task ¦T {} pipeline P { use T -> }", "Z", "syntax error"),
        ("state ¦a: Int = 0 task T -> Json { return state }", "z", "as a whole"),
        ("type R { ¦a: Int }", "z", "the field"),
        ("task T {} pipeline P { use T.o¦k }", "z", "not declared in a source"),
    ],
)
def test_rename_refuses(marked, new, reason):
    with pytest.raises(Refused, match=reason):
        renamed(marked, new)


TRIGGERED = """
type Order { id: Int }
persistent state last: Order = {"id": 0}
task Note(n: Int) -> Int { return n }
pipeline Log(n: Int) { use input -> Note.n }
on change state.last run Log with n = event.data.id
"""


@pytest.mark.parametrize(
    ("marked", "written"),
    [("Log(¦n", "with other ="), ("state ¦last", "state.other run"), ("pipeline ¦Log", "run other with")],
)
def test_a_rename_reaches_triggers(marked, written):
    source = TRIGGERED.replace(marked.replace("¦", ""), marked)
    assert written in renamed(source, "other")["main.pipe"]


def test_a_trigger_completes_its_event():
    assert "id" in labels(TRIGGERED.replace("data.id", "data.¦"))
