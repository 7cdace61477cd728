"""The queries on arguments, blocks, constants and the later kinds of trigger. `¦` marks the cursor."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipec_compiler.edit.rename import Refused
from pipec_compiler.ide import document_symbols, navigation
from pipec_compiler.ide.completion import complete
from pipec_compiler.ide.drafts import DraftWorkspace
from pipec_compiler.ide.signatures import signatures
from querying import MAIN, labels, opened, renamed

TASKS = """
type Kind = "raw" | "clean"
type Row { id: Text, kind: Kind, data: File }
let most = 3
task Load(row: Row, limit: Int = 1) -> (table: File) { shell "true" with limit = limit }
task Count(table: File) -> Int { return 1 }
task Both -> (low: Int, high: Int) { return {"low": 1, "high": 2} }
task Total(counts: List<Int>) -> Int { return counts.sum() }
task Tag(kind: Kind) {}
switch Size(n: Int) { case big when n > most }
map Each(items: List<Int>) -> List<Int> {}
pipeline Inner(n: Int) -> Int { return n }
"""
BODY = """pipeline Main(rows: List<Row>) -> (total: Int) {
    use Both
    parallel for g in rows.groupBy(r, r.kind) key g.key {
        for row in g.items key row.id {
            use Load(row, limit = most)
            use Count(Load) as Lines
        }
        use Total(Lines)
        let entry = {"kind": g.key, "n": Total}
    }
    if Both.low > 0 { use Inner(Both.high) } else { let none = 0 }
    return {"total": entry.map(e, e.n).sum() + (Inner ?? none)}
}
test "t" { run Main with rows = [] mock Lines returns most expect steps["g[raw]/row[Load]/Lines"].handled }
"""


def at(marked, text=TASKS + BODY):
    """The program, with the cursor in the one place that reads so."""
    assert text.count(marked.replace("¦", "")) == 1
    return text.replace(marked.replace("¦", ""), marked)


def test_the_program_is_sound():
    assert opened(TASKS + BODY)[0].check(MAIN) == []


@pytest.mark.parametrize(
    ("marked", "first_line", "doc", "declared_in"),
    [
        ("Count(Lo¦ad)", "Load: File", "", "task Load"),
        ("Total(Li¦nes)", "Lines: List<Int>", "Outside the loop `row` it is a list", "as Lines"),
        ("as Li¦nes", "use Count as Lines", "`List<Int>` outside `row`, and `List<List<Int>>` outside `g`", "as Lines"),
        ("en¦try.map", 'let entry: List<{"kind": Kind, "n": Int}>', "Outside the loop `g`", "let entry"),
        ("Load(r¦ow, limit =", "row: Row", "", "for row"),
        ("key r¦ow.id", "row: Row", "", "for row"),
        ("row.i¦d {", "id: Text", "", "type Row"),
        ("li¦mit = most", "limit: Int = 1", "", "task Load"),
        ("limit = mo¦st", "let most: Int = 3", "", "let most"),
        ("n > mo¦st", "let most: Int = 3", "", "let most"),
        ("Both.lo¦w", "Both.low: Int", "", "task Both"),
        ("use In¦ner(", "pipeline Inner(n: Int) -> Int", "", "pipeline Inner"),
        ("in ro¦ws", "rows: List<Row>", "", "pipeline Main"),
        ('{"to¦tal"', "total: Int", "", "pipeline Main"),
        ("mock Li¦nes", "use Count as Lines", "", "as Lines"),
        ("/r¦ow[", "row: Row", "", "for row"),
    ],
)
def test_hover_and_definition(marked, first_line, doc, declared_in):
    symbol = navigation.mention_at(*opened(at(marked))).symbol
    assert symbol.signature.splitlines()[0] == first_line
    assert doc in symbol.doc
    assert declared_in in symbol.span.source.line(symbol.span.line)


def typing(line, after="use Load(row, limit = most)"):
    return TASKS + BODY.replace(after, f"{after}\n{line}")


@pytest.mark.parametrize(
    ("marked", "some", "none"),
    [
        (typing("use Tag(¦"), "row g rows most Load Both loop state size", "Count Main output"),
        (typing("use Tag(row.¦"), "id kind", "row"),
        (typing("use Tag(row.data.¦)"), "stem bytes", "id"),
        (typing("use Tag(row.id.¦)"), "trim", "stem"),
        (typing('use Tag("¦'), "raw clean", "row"),
        (typing('if row.kind == "¦" {}'), "raw clean", "row"),
        (typing('let x = rows.filter(r, r.kind in ["raw", "¦'), "clean", "row"),
        (typing("let x = Load.¦"), "table error stem", "ok map"),
        (typing("let x = Load.¦", "use Both\n"), "table flatten", "error stem"),
        (typing("let x = Both.¦"), "low high error", "after"),
        (typing("let x = entry[0].¦", "use Both\n"), "kind n", "id"),
        (typing("let x = loop.¦"), "index", "id"),
        (typing("let x = ¦", "use Both\n"), "rows entry Inner", "row g loop x"),
        (typing("let x = ¦"), "Lines", "Total entry x"),
        (typing("let x = Inner ?? ¦", "use Both\n"), "none", "x"),
        (typing("for p in ¦"), "g Load", "p"),
        (typing("for p in g.items ¦"), "key concurrency as", "g"),
        (typing("for p in g.items key p.¦ {\n}"), "id", "items"),
        (typing("for p in g.¦ { use Tag(p.kind) }"), "key items", "id"),
        (typing('use Tag(\n let y = {"a": row}\nif y.a.¦'), "id", "a"),
        (typing("if true {} ¦"), "else use", "row"),
        (typing("for p in rows {} ¦"), "use let", "else"),
        (typing("use Tag(row.kind) ¦"), "as use", "row"),
        (typing("use ¦"), "Tag Inner Lines row", "Main Row most"),
        (typing("use Lines.¦"), "value ok", "table"),
        (typing("use Count(Load) as Again -> ¦"), "Size Tag.after", "output Total.counts Load.limit Both.after"),
        (typing("use row -> ¦"), "Tag.after", "Load.row output"),
        (TASKS + "pipeline P { use Both.low -> Size\n if true { use Tag(Size.¦) } }", "big otherwise", "n"),
        (TASKS + "pipeline P { use Each([1]) use Inner(Each.item) use Size(Inner.¦ }", "sum", "error"),
        (at("entry.map(e, e.¦n)"), "n kind", "id"),
        (TASKS + "let more = ¦", "most", "more state"),
        (TASKS + "shared ¦", "state", "task"),
        (TASKS + "task T(f: File) { needs ¦ }", "cpus memory", "f"),
        (TASKS + "task T(f: File) { needs cpus = 1, memory = ¦ }", "f attempt most", "state"),
        (TASKS + "task T(f: File) { timeout 1m * ¦ }", "attempt", "state"),
        (TASKS + "task T { env ¦ }", "pip conda container", "shell"),
        (TASKS + "task T {\n temp\n ¦ }", "isolated needs", "most"),
        (TASKS + 'task T { retry 1 on "¦" }', "step_timeout", "most"),
        (TASKS + 'task T(k: Kind) -> Bool { return k == "¦" }', "raw", "k"),
        (TASKS + "on ¦", "webhook file failed", "run"),
        (TASKS + "on failed ¦", "Inner", "Load"),
        (TASKS + 'on schedule "* * * * *" ¦', "zone catchup when run", "settle with"),
        (TASKS + 'on schedule "* * * * *" zone "Eur¦', "Europe/Oslo", "run"),
        (TASKS + "on failed Inner when event.data.¦", "run_id error", "time"),
        (TASKS + 'on message "m" run Inner with ¦', "n", "event"),
        (TASKS + 'on message "m" run Inner with n = ¦', "event most", "n"),
        (TASKS + BODY + 'test "u" { run Main mock ¦ }', "Lines Count Load Inner", "Tag"),
        (TASKS + BODY + 'test "u" { run Main mock Lines fails "x" when ¦ }', "table attempt", "state"),
        (TASKS + BODY + 'test "u" { run Main mock Lines fails "x" as ¦ }', "step_timeout", "table"),
        (TASKS + BODY + 'test "u" { run Main expect steps["¦', "Both g g[KEY]/ if Inner", "Load"),
        (TASKS + BODY + 'test "u" { run Main expect steps["g[a]/row[b]/L¦"].handled }', "Load Lines", "Both Total"),
        (TASKS + BODY + 'test "u" { run Main expect steps.¦ }', "Both", "Load"),
    ],
)
def test_completion(marked, some, none):
    offered = labels(marked + "\ntask Last {}")
    assert set(some.split()) <= offered and not offered & set(none.split())


def test_parameters_are_offered_by_name_until_they_are_given():
    def named(arguments):
        return {each for each in labels(TASKS + f"pipeline P(r: Row) {{ use Load({arguments}¦) }}") if "=" in each}

    assert (named(""), named("r, "), named("[1, ")) == ({"row =", "limit ="}, {"limit ="}, set())
    assert labels(TASKS + "pipeline P { use Load(limit = 1, ¦ }") == {"row ="}


@pytest.mark.parametrize("marked", ["pipeline P { use A -> ¦ }", "pipeline P { use ¦ }"])
def test_nothing_is_offered_that_would_be_recursive(marked):
    offered = labels("task A {} task B {} task Again { call P } task Deep { call Again }\n" + marked)
    assert "B" in offered and not offered & {"Again", "Deep", "P"}


def test_a_call_offers_no_caller():
    assert labels("task B {} task C { call A } pipeline P { use A }\ntask A { call ¦ }") == {"B"}


@pytest.mark.parametrize(
    ("marked", "wanted"),
    [
        ('import A from "¦"', ["lib/", "made.json"]),
        ('import A from "lib/t¦', ["tasks.pipe"]),
        ('import A from "absent/¦', []),
        ('task T { shell from "lib/¦" }', ["steps.py", "tasks.pipe"]),
        ('task T { python from "lib.¦" }', ["steps"]),
        ('task T { python from "lib.steps:¦" }', ["cached", "go"]),
    ],
)
def test_paths_and_functions_complete(project, marked, wanted):
    project.write("lib/steps.py", "import os\nraise SystemExit\ndef go(): ...\ndef _own(): ...\n@x\ndef cached(): ...")
    for name, text in {"lib/tasks.pipe": "", "made.json": "", "main.pipe": marked.replace("¦", "")}.items():
        project.write(name, text)
    offers = complete(DraftWorkspace(Path.read_bytes), project.path / "main.pipe", marked.index("¦"))
    assert [each.label for each in offers] == wanted


@pytest.mark.parametrize(
    ("line", "start", "active"),
    [
        ("use Load(¦", "task Load(", "row: Row"),
        ('use Load({"id": 1, ¦', "task Load(", "row: Row"),
        ("use Load(row, [1, ¦]) as Other", "task Load(", "limit: Int = 1"),
        ("use Load(limit = 1, row = ¦", "task Load(", "row: Row"),
        ("use Load(row, 1, ¦", "task Load(", None),
        ("use Load(row, size(¦", "size(Text)", "Text"),
        ("use Inner(¦)", "pipeline Inner(", "n: Int"),
        ("use Tag as Mark\nuse Mark(¦", "task Tag(", "kind: Kind"),
        ("let x = rows.groupBy(r, ¦", "List<T>.groupBy(", "key"),
        ("let x = lists.range(¦", "lists.range(", "Int"),
    ],
)
def test_signature_help(line, start, active):
    first = signatures(*opened(typing(line)))[0]
    assert first.label.startswith(start)
    assert (None if first.active is None else first.label[slice(*first.parameters[first.active][:2])]) == active


def test_a_with_list_has_a_signature_and_a_finished_call_none():
    assert signatures(*opened(TASKS + "task T { call Load with limit = ¦ }"))[0].active == 1
    assert signatures(*opened(typing("use Tag(row.kind) ¦"))) == []


@pytest.mark.parametrize(
    ("marked", "count"),
    [
        ("task Lo¦ad", 3),
        ("task Co¦unt", 2),
        ("as Li¦nes", 4),
        ("let en¦try", 2),
        ("for ¦g in", 5),
        ("for r¦ow in", 4),
        ("let mo¦st", 4),
        ("pipeline In¦ner", 3),
        ("Both.lo¦w", 3),
        ("(ro¦ws: List", 3),
        ('{"to¦tal"', 2),
        ("groupBy(¦r,", 2),
        ("type Ki¦nd", 3),
    ],
)
def test_a_rename_changes_each_reference_and_nothing_else(marked, count):
    workspace, path, offset = opened(at(marked))
    symbol = navigation.mention_at(workspace, path, offset).symbol
    assert len(navigation.references(workspace, symbol, [path])) == count
    text = renamed(at(marked), "zz")["main.pipe"]
    assert text.count("zz") == count and text.replace("zz", symbol.name) == TASKS + BODY
    assert opened(text)[0].check(MAIN) == []


def test_a_rename_reaches_named_arguments_options_and_imported_constants():
    assert "zz = most" in renamed(at("Row, li¦mit"), "zz")["main.pipe"]
    user = 'import n from "main.pipe" task T { shell "" needs cpus = n timeout 1s * n retry 1 backoff 1s * n }'
    assert renamed("let ¦n = 1", "z", {"a.pipe": user})["a.pipe"] == user.replace(" n ", " z ")


@pytest.mark.parametrize(
    ("marked", "new", "reason"),
    [
        ("pipeline P { for a in [1] { for ¦b in [2] { let x = a + b } } }", "a", "would hide it"),
        ("pipeline P(n: Int) { for ¦b in [2] { let x = n + b } }", "n", "would hide it"),
        ("pipeline P(n: Int) { let ¦a = 1 let b = a + n }", "n", "both a node and a parameter"),
        ('task T -> (¦a: Int, b: Int) { return {"a": 1, "b": 2} } pipeline P { use T let x = T }', "z", "as a whole"),
    ],
)
def test_rename_refuses(marked, new, reason):
    with pytest.raises(Refused, match=reason):
        renamed(marked, new)


def test_an_imported_graph_is_found_and_never_renamed():
    graph = {"format": "pipec.graph/1", "name": "Made", "inputs": {"n": {"type": "Int"}}, "nodes": []}
    files = {"made.json": json.dumps(graph)}
    text = 'import Made as M from "made.json" pipeline P { use M(n = 1) }'
    assert opened(text, files)[0].check(MAIN) == []
    assert navigation.mention_at(*opened(at("(¦n", text), files)).symbol.span.source.name.endswith("made.json")
    assert "n =" in labels(at("M(¦", text), files)
    assert renamed(at("use ¦M", text), "Z", files)["main.pipe"] == text.replace(" M ", " Z ").replace(" M(", " Z(")
    with pytest.raises(Refused, match="in a graph"):
        renamed(at("(¦n", text), "z", files)


def test_the_outline_nests_blocks_and_they_fold():
    def names(entries):
        return [(each.name, names(each.children)) if each.children else each.name for each in entries]

    workspace, path, _ = opened(BODY)
    loop = ("for g", [("for row", ["Load", "Lines"]), "Total", "entry"])
    main = ["rows", "total", loop, ("if", ["Inner"]), ("else", ["none"])]
    assert names(document_symbols.outline(workspace, path)) == [("Main", main), "t"]
    assert document_symbols.folds(workspace.module(path).tree.source) == [(1, 12), (3, 9), (4, 6)]


def test_hints_name_parameters_and_only_ports_that_can_be_written():
    place = opened(TASKS + "pipeline P(row: Row) { for n in [1] { use Load(row, n) -> Count use n -> Size } }")[:2]
    assert [(x.text, name) for x, name in document_symbols.unnamed_arguments(*place)] == [("n", "limit")]
    assert [(x.text, port) for x, port in document_symbols.omitted_ports(*place)] == [("Count", "table"), ("Size", "n")]


def test_no_query_fails_on_text_cut_anywhere():
    answers = 0
    for end in range(0, len(BODY), 7):
        for rest in ("", BODY[end:].partition("\n")[2]):
            place = opened(f"{TASKS}{BODY[:end]}¦\n{rest}")
            answers += bool(navigation.mention_at(*place)) + bool(complete(*place)) + bool(signatures(*place))
    assert answers > len(BODY) / 7


# What later connections can still supply, and advice on size.
UNFINISHED = {"T0009", "T0013", "L0001", "L0002", "T0003", "T0004"}
PLACES = ["use Both\n", "as Lines\n", "use Total(Lines)\n", "use Inner(Both.high) ", "let none = 0 "]
SOURCES = ["Both.low", "Lines", "Total", "entry", "Inner", "Load.error", "g.ok", "input.rows"]


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.data())
def test_every_end_offered_in_a_block_passes_check(data):
    text = TASKS + BODY.partition("test ")[0]
    for _ in range(3):
        place, source = data.draw(st.sampled_from(PLACES)), data.draw(st.sampled_from(SOURCES))
        marked = text.replace(place, f"{place}use {source} -> ¦\n")
        if ends := sorted(labels(marked)):
            text = marked.replace("¦", data.draw(st.sampled_from(ends)))
            assert {found.code.id for found in opened(text)[0].check(MAIN)} <= UNFINISHED, text
