import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pygraphviz
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipec.render.pictures import dot, svg
from pipec.render.pictures.mermaid import as_mermaid
from pipec.render.pictures.picture import Arrow, Box, Frame, Picture, Port, label

ROOT = Path(__file__).parents[3]
FORMATS = ("list", "dot", "mermaid", "svg", "html")
EVERYTHING = """
    task Emit @server -> chan<Int> { send each [1, 2] }
    task Sum(values: chan<Int>) -> Int { return values.sum() }
    task Twice(n: Int) -> Int { return n * 2 }
    /// Doubles it.
    task Again(n: Int) -> Int { call Twice }
    while Grow(n: Int) { condition n < 100 }
    switch Size(n: Int) { case big when n > 150 }
    task Cheer {} task Mend(problem: Error) {} task end {}
    pipeline Main {
        parallel { use Emit -> Sum parallel { use end } }
        use Sum -> Grow use Grow.start -> Again use Again -> Grow.end
        use Grow.done -> Size use Size.big -> Cheer use Cheer.error -> Mend
    }
"""
BLOCKS = """
    task Add(a: Int, b: Int = 1) -> Int { return a + b }
    task Log {}
    pipeline Main(xs: List<Int>) -> List<Int> {
        let first = xs[0]
        parallel for x in xs key x {
            if x > first { use Add(x, first * 2) as Big } else { use Log }
        }
        return Big
    }
"""


@pytest.fixture
def draw(command):
    def call(source, form, name="main.pipe"):
        Path(name).write_text(source, encoding="utf-8")
        ended = command("graph", name, "--format", form)
        assert ended.status == 0, ended.err
        return ended.out

    return call


def nodes_in(text):
    return {each.get("data-node"): each for each in ElementTree.fromstring(text).iterfind(".//*[@data-node]")}


def texts_in(element):
    return [each.text for each in element.findall(".//{*}text")]


def chain(length):
    tasks = " ".join(f"task T{n}(n: Int = 0) -> Int {{ return n }}" for n in range(length))
    return f"{tasks} pipeline Main {{ {' '.join(f'use T{n} -> T{n + 1}' for n in range(length - 1))} }}"


def test_the_list_is_in_running_order_with_a_body_inside_its_loop(draw):
    lines = draw(EVERYTHING, "list").splitlines()
    assert [line for line in lines if not line.startswith("      ")][:10] == [
        "pipeline Main",
        "  Emit (@server, parallel)",
        "  Sum (parallel)",
        "  Grow (while n < 100)",
        "    Again (call Twice)",
        "  end of Grow",
        "  Size (switch)",
        "  Cheer",
        "  Mend",
        "  end (parallel)",
    ]
    wanted = {
        "after Size.big",
        "gives big: Int when n > 150",
        "takes problem: Error from Cheer.error",
        "pipeline Twice",
    }
    assert wanted <= {line.strip() for line in lines}


def test_the_svg_names_its_nodes_and_shows_ports_and_docs(draw):
    nodes = nodes_in(draw(EVERYTHING, "svg"))
    assert " ".join(nodes) == "Emit Sum Grow Again Grow[end] Size Cheer Mend end Twice/input Twice/Twice Twice/output"
    assert texts_in(nodes["Emit"]) == ["Emit", "@server", "value: chan<Int>"]
    assert "Doubles it." in nodes["Again"].findtext("{*}title")


def test_each_text_has_a_fixed_width_that_fits_its_box(draw):
    text = draw(EVERYTHING.replace("n > 150", r'string(n) != "WW  \\N <&> ] 日本"'), "svg")
    assert all(each.get("textLength") for each in ElementTree.fromstring(text).iterfind(".//{*}text"))
    for node in nodes_in(text).values():
        xs = [float(x) for x in re.findall(r"(-?[\d.]+),", node.find("{*}path").get("d"))]
        for each in node.iterfind("{*}text"):
            assert min(xs) <= float(each.get("x")) <= max(xs) - float(each.get("textLength"))


def test_groups_nest_and_each_kind_of_connection_looks_different(draw):
    graph = pygraphviz.AGraph(string=draw(EVERYTHING, "dot"))
    outer, loop, callee = sorted(graph.subgraphs(), key=lambda each: int(each.name.removeprefix("cluster")))
    assert [len(each) for each in (outer, *outer.subgraphs(), loop, callee)] == [3, 1, 3, 3]
    looks = {edge.attr["tooltip"].partition(" ")[0]: edge.attr["color"] for edge in graph.edges()}
    assert len({looks[origin] for origin in ("Emit.value", "Sum.value", "Size.big", "Cheer.error")}) == 4


def test_a_block_is_a_frame_and_an_argument_an_arrow(draw):
    lines = draw(BLOCKS, "list").splitlines()
    assert [line for line in lines if not re.match(r" *(takes|gives|after|then) ", line)][2:-1] == [
        "  first (let)",
        "  x (for, parallel)",
        "    if (parallel)",
        "      if x > first",
        "        Big (Add, parallel)",
        "      else",
        "        Log (parallel)",
    ]
    wanted = {"takes b: Int = first * 2 from first.value", "after if.otherwise", "then reads x.item, first.value"}
    assert wanted <= {line.strip() for line in lines}
    graph = pygraphviz.AGraph(string=draw(BLOCKS, "dot"))
    (loop,) = graph.subgraphs()
    assert [len(each) for each in (loop, *loop.subgraphs())] == [4, 1, 1]
    assert "Big.value -&gt; output.value (List&lt;Int&gt;)" in [edge.attr["tooltip"] for edge in graph.edges()]
    assert " ".join(nodes_in(draw(BLOCKS, "svg"))) == "input first x if Big Log output"
    assert re.findall(r'subgraph \w+ \["(.*)"', draw(BLOCKS, "mermaid")) == [
        "parallel for x",
        "if x #62; first",
        "else",
    ]


def test_a_report_marks_the_nodes_inside_blocks(project, command):
    project.run(BLOCKS, {"xs": [1, 2, 3]})
    (picture,) = re.findall(r'<svg [^>]*role="group".*?</svg>', command("runs", "report").out, re.DOTALL)
    assert "✓ 2 completed, 1 skipped" in texts_in(nodes_in(picture)["Big"])


@pytest.mark.parametrize("source", [EVERYTHING, BLOCKS], ids=["arrows", "blocks"])
def test_a_built_graph_is_listed_like_its_source(draw, command, source):
    listed = draw(source, "list")
    assert draw(command("build", "main.pipe").out, "list", "graph.json") == listed


@pytest.mark.parametrize("form", FORMATS)
def test_a_cycle_is_drawn_and_marked(draw, form):
    source = "task A {} task B {} task C {} pipeline Main { use A -> B use B -> A use B -> C }"
    assert "in a cycle" in draw(source, form)


def test_only_the_nodes_of_a_graphs_cycle_are_marked(draw):
    nodes = [
        {"id": id, "type": "stage", "stage": "EmptyStage", "next": to} for id, to in [("a", ["a", "b"]), ("b", [])]
    ]
    listed = draw(json.dumps({"format": "pipec.graph/1", "name": "G", "nodes": nodes}), "list", "g.json")
    assert listed == "pipeline G\n  a (in a cycle)\n      after a.ok (cycle)\n  b\n      after a.ok\n"


@pytest.mark.parametrize(
    "source",
    [
        "pipeline Main {}",
        "pipeline Main { for x in [1] {} if true {} }",
        "pipeline Main { for x in [a] { let b = 1 } let a = b.size() + 0 }",
        "task A {} while W { limit 1 } pipeline Main { use W.start -> A use A -> W.end use A -> W }",
        "task A {} while W { limit 1 } pipeline Main { use W.start -> A use A -> W.end use W.done -> A }",
        "while W(n: Int = 1) { limit 1 } pipeline Main { use W.start -> W.end }",
    ],
)
def test_odd_shapes_are_drawn(draw, source):
    assert ("W[end]" in nodes_in(draw(source, "svg"))) == ("while" in source)


@settings(max_examples=12)
@given(st.text(st.sampled_from('aN\\"<>&#;]`|{}*_\x00\x1b\né日\ufffe\u202e'), min_size=1, max_size=12))
@example('</script>\\N\\G\\n &amp; ]]> "\\')
def test_any_text_stays_text(text):
    frames, ports = (Frame("pipeline", text, text),), [Port(text, text)]
    box = Box(node=text, name=text, shape="task", frames=frames, notes=[text], doc=text, inputs=ports, outputs=ports)
    picture = Picture(text, text, [box], [Arrow(box, text, box, text, "value", text, False)])
    port = label(f"{text}: {text}")
    assert texts_in(nodes_in(svg.as_svg(picture))[label(text)]) == [port, label(text), label(text), port]
    drawn = ElementTree.fromstring(pygraphviz.AGraph(string=dot.as_dot(picture)).draw(format="svg", prog="dot"))
    tip = drawn.find(".//{*}g[@class='node']//{*}a").get("{http://www.w3.org/1999/xlink}title")
    assert tip.split() == " ".join(box.tip).split()
    assert re.fullmatch(r'(  click n0 \w+ "[^"<>&#\n]+")?', "\n".join(re.findall("  click.*", as_mermaid(picture))))
    shown = re.search(r'n0\("([\w ,:#;]*)<br>', as_mermaid(picture))[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), shown) == label(text)


def test_the_page_holds_one_script_and_fetches_nothing(draw):
    page = draw("/// </script><script>x()</script>\ntask A {}\n/// <img src=x>\npipeline Main { use A }", "html")
    assert page.count("<script") == page.count("</script") == 1
    assert "<img" not in page and "href=" not in page and "&lt;img src=x&gt;" in page


def test_a_large_picture_keeps_ports_in_tooltips(draw):
    node = nodes_in(draw(chain(dot.MOST_DETAILED_BOXES + 1), "svg"))["T5"]
    assert texts_in(node) == ["T5"] and "in n: Int" in node.findtext("{*}title")


def test_a_picture_past_the_limit_is_refused_but_can_be_listed(draw, command, monkeypatch):
    monkeypatch.setattr(svg, "MOST_BOXES", 2)
    assert "T2" in draw(chain(3), "list")
    ended = command("graph", "main.pipe", "-o", "out.svg")
    assert ended.status == 2 and "cannot lay out 3 nodes" in ended.err and not Path("out.svg").exists()


def test_the_outputs_suffix_chooses_the_format(draw, command):
    wanted = draw(EVERYTHING, "mermaid")
    assert command("graph", "main.pipe", "-o", "a b/é.mmd").status == 0
    assert Path("a b/é.mmd").read_text(encoding="utf-8") == wanted
    assert "no format goes with `.png`" in command("graph", "main.pipe", "-o", "a.png").err
    assert "would replace" in command("graph", "main.pipe", "-o", "main.pipe").err


def test_a_source_with_errors_is_not_drawn(command):
    Path("main.pipe").write_text("pipeline Main { use Nothing }")
    ended = command("graph", "main.pipe")
    assert (ended.status, ended.out) == (1, "") and "T0002" in ended.err


def test_the_readmes_picture_shows_its_sample(command):
    fresh = command("graph", str(ROOT / "samples/orders/orders.pipe"), "--format", "svg").out
    kept = (ROOT / "docs/orders.svg").read_text(encoding="utf-8")
    shown = [{name: texts_in(node) for name, node in nodes_in(each).items()} for each in (kept, fresh)]
    assert shown[0] == shown[1], "run: pipec graph samples/orders/orders.pipe -o docs/orders.svg"
