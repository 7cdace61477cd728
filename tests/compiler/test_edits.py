"""A workspace that is told of edits says what a fresh one would."""

import gc
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import Struct, structs

from checking import MAIN
from pipec_compiler.lower import lower
from pipec_compiler.workspace import Workspace
from pipec_grammar.diagnostic import has_errors
from pipec_grammar.parser.parse import FileParser, parse_file
from pipec_grammar.source import Source, Span

TEXTS = {
    "main.pipe": '''import Row, Load, STEP from "lib.pipe"
/// A pair.
type Pair { left: Row, n: Int = 2 }
let LIMIT = STEP * 2
state seen: Int = LIMIT
task Count(row: Row, more: List<Int>= []) -> Int { return row.n + size(more) + LIMIT }
task Note(n: Int, pair: Pair?) -> Text {
    template """
        {{ n }} of {{ state.seen }}
    """
    set state.seen = n
}
task Page(n: Int) -> Text { template from "page.j2" }
task Fetch -> Row { call Load }
// pipec: allow T0003
pipeline Main -> Text {
    use Fetch -> Count.row
    use Count -> Note.n;
    use Count -> Page
    use Count -> Page // pipec: allow T0010
    parallel { use Fetch.ok -> Note.after use Count.ok -> Page.after use Page }
    use Note -> output
    use Each([Count, LIMIT]) as All
}
pipeline Each(ns: List<Int>) -> List<Int> {
    use Load
    parallel for n in ns key n {
        if n > STEP { use Count(Load, [n]) as Big }
        let kept = Big ?? n
    }
    return kept
}
''',
    "lib.pipe": 'type Row { n: Int }\ntask Load -> Row { return {"n": STEP} }\nlet STEP = 1\n',
    "page.j2": "{{ n }}\n",
}
TYPED = [
    *"\n \"'#{}();,.x1",
    *("", "", '"""', "'''", "/*", "*/", "// ", "/// doc\n", "// pipec: allow T0010\n", " -> ", "use ", "use Page\n"),
    *("Row", "Int", "Text", "task ", "task Row {}\n", "task Int(\n", "type Count {}\n", "state seen: Text = ''\n"),
    *("task Odd(x: Page) {}\n", "task Late(\n", 'import Main from "main.pipe"\n', "parallel {"),
    *("let ", "let LIMIT = 1\n", "let STEP = 'a'\n", "let Count = 1\n", "let more = 0\n", " ?? ", " as ", "LIMIT"),
    *("for x in ns {\n", "if true {\n", "} else {\n", "use Load() as L\n", "return 1\n", "let y = kept\n"),
]

# A file, a place in it, whether to go back to its line's start, how much to remove, and what to type. None undoes.
edits = st.none() | st.tuples(
    st.sampled_from(["main.pipe", "main.pipe", "main.pipe", "lib.pipe", "page.j2"]),
    st.sampled_from(range(len(TEXTS["main.pipe"]) + 1)),
    st.booleans(),
    st.sampled_from([0, 0, 0, 1, 3, 30]),
    st.sampled_from(TYPED),
)


def versions(edits):
    history = [TEXTS]
    for edit in edits:
        if edit:
            name, at, whole_line, removed, typed = edit
            text = history[-1][name]
            at %= len(text) + 1
            at = text.rfind("\n", 0, at) + 1 if whole_line else at
            history.append(history[-1] | {name: text[:at] + typed + text[at + removed :]})
        elif len(history) > 1:
            history.pop()
        yield history[-1]


def plain(value):
    """A value with each span as its file and offsets."""
    match value:
        case Span():
            return value.source.name, value.start, value.end, value.text
        case Source():
            return value.text
        case Struct():
            return type(value).__name__, plain(structs.astuple(value))
        case list() | tuple():
            return [plain(each) for each in value]
    return value


def over(texts):
    def load(path):
        if str(path) not in texts:
            raise FileNotFoundError(path)
        return texts[str(path)].encode()

    return Workspace(load)


def outcome(workspace):
    found = workspace.check(MAIN)
    can_build = not has_errors(found) and "Main" in workspace.module(MAIN).pipelines
    return plain(found), lower(workspace, MAIN, "Main", ".")[0] if can_build else None


def test_the_sample_builds():
    assert outcome(over(TEXTS))[1] is not None


@settings(max_examples=60)
@given(st.lists(edits, min_size=2, max_size=8))
@example([("lib.pipe", 14, False, 3, "Text"), None, ("main.pipe", 0, True, 0, "\n")])
def test_any_edits_give_the_diagnostics_and_graph_of_a_fresh_workspace(edits):
    texts = dict(TEXTS)
    kept = over(texts)
    kept.check(MAIN)
    for version in versions(edits):
        for name in [name for name in texts if texts[name] != version[name]]:
            texts[name] = version[name]
            kept.invalidate(Path(name))
        assert outcome(kept) == outcome(over(texts))


QUIET = TEXTS | {"main.pipe": TEXTS["main.pipe"].replace("    use Count -> Page // pipec: allow T0010\n", "")}
# Each leaves the pipelines' text alone.
CHANGES = [
    ("main.pipe", "+ LIMIT }", "+ 1 }"),
    ("main.pipe", "task Count(row: Row, more: List<Int>= [])", "task Count(more: List<Int>, row: Row)"),
    ("main.pipe", "task Page(n: Int)", "task Page(n: Text)"),
    ("main.pipe", "task Page(n: Int)", "\n\ntask Page(n: Int?)"),
    ("main.pipe", '"page.j2" }', '"page.j2" set state.seen = 1 }'),
    ("main.pipe", '"page.j2" }', '"page.j2" always }'),
    ("main.pipe", 'template from "page.j2"', 'ask "?"'),
    ("main.pipe", "{ call Load }", '{ fail "no" }'),
    ("main.pipe", "task Fetch", "task kept(\ntask Fetch"),
    ("main.pipe", "task Fetch", "task Page {}\ntask Fetch"),
    ("main.pipe", "task Fetch", "task Other(\ntask Fetch"),
    ("main.pipe", "STEP * 2", "STEP * 3"),
    ("lib.pipe", "task Load", "\ntask Load"),
    ("lib.pipe", "Load -> Row", "Load(n: Int) -> Row"),
]


def test_an_unedited_pipeline_keeps_its_wiring_only_while_that_is_right():
    def wirings(workspace):
        return {name: each.wiring for name, each in workspace.module(MAIN).pipelines.items()}

    def places(workspace):
        nodes = [node for each in wirings(workspace).values() for node in each.nodes.values()]
        ports = [port for node in nodes for port in (*node.inputs.values(), *node.outputs.values())]
        return plain([each.span for each in (*nodes, *ports)])

    texts, reused = dict(QUIET), []
    kept = over(texts)
    for name, old, new in CHANGES:
        for text in (QUIET[name].replace(old, new), QUIET[name]):
            assert text != texts[name]
            before, texts[name] = wirings(kept), text
            kept.invalidate(Path(name))
            assert (outcome(kept), places(kept)) == (outcome(fresh := over(texts)), places(fresh)), new
            reused.append([each is before[name] for name, each in wirings(kept).items()])
    assert reused[0] == [True, True] and reused[2] == [False, False] and reused[4] == [False, True]


@given(st.lists(edits, min_size=2, max_size=8))
def test_any_edits_give_the_tree_of_a_fresh_parse(edits):
    parser = FileParser()
    for version in versions([None, *edits]):
        text = version["main.pipe"]
        assert plain(parser.parse(Source("main.pipe", text))) == plain(parse_file(Source("main.pipe", text)))


def test_an_edit_redoes_only_what_it_touches():
    texts = dict(TEXTS)
    kept = over(texts)
    before = kept.module(MAIN)
    texts["main.pipe"] = texts["main.pipe"].replace("use Note -> output", "use Page -> output")
    kept.invalidate(MAIN)
    after = kept.module(MAIN)
    assert after.imports == before.imports
    assert after.names["Note"] is before.names["Note"]
    assert after.names["Main"].written.body[0] is before.names["Main"].written.body[0]
    assert after.names["LIMIT"] is before.names["LIMIT"]
    assert after.names["Main"].written.body[-2].source.node.text == "Page"


def test_a_new_value_of_an_imported_constant_reaches_the_graph():
    texts = dict(TEXTS)
    kept = over(texts)
    assert outcome(kept)[1].constants["LIMIT"].value == 2
    texts["lib.pipe"] = texts["lib.pipe"].replace("STEP = 1", "STEP = 4")
    kept.invalidate(Path("lib.pipe"))
    graph = outcome(kept)[1]
    assert graph.constants["LIMIT"].value == graph.state["seen"].initial == 8


@pytest.mark.parametrize("name", ["lib.pipe", "page.j2"])
def test_a_file_may_go_and_come_back(name):
    texts = dict(TEXTS)
    kept = over(texts)
    before = outcome(kept)
    del texts[name]
    kept.invalidate(Path(name))
    assert [each.code.id for each in kept.check(MAIN)] == ["S0008"]
    texts[name] = TEXTS[name]
    kept.invalidate(Path(name))
    assert outcome(kept) == before


def test_a_python_module_may_appear_and_change(project):
    project.write("main.pipe", 'task T { python from "edited:go" }')
    kept = Workspace(Path.read_bytes)
    assert [each.code.id for each in kept.check(MAIN)] == ["S0012"]
    for text, mistakes in [("def other(): pass", 1), ("def go(): pass", 0)]:
        project.write("edited.py", text)
        kept.invalidate(Path("edited.py"))
        assert [each.severity for each in kept.check(MAIN)] == ["error"] * mistakes


def test_memory_stays_flat():
    texts = dict(TEXTS)
    kept = over(texts)

    def held_after(numbers):
        for number in numbers:
            texts["main.pipe"] = TEXTS["main.pipe"].replace("task Page", f"task New{number} {{}}\ntask Page")
            kept.invalidate(MAIN)
            kept.check(MAIN)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert -held_after(range(20)) + held_after(range(20, 120)) < 30_000
    finally:
        tracemalloc.stop()
