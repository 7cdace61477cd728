import re
from itertools import combinations_with_replacement

import pytest

from checking import MAIN, check, workspace
from pipec_compiler.edit.refactorings import refactorings
from pipec_grammar.edits.text import edited_file

NODES = """
task A(n: Int) -> Int { return n + 1 }
task B(n: Int) -> Int { return n * 2 }
task C(n: Int) -> Int { return n - 7 }
task Risky(n: Int) -> Int { return 100 / n }
task Rescue(problem: Error) -> Int { return -1 }
task Either(n: Int?, m: Int) -> Int { return n != null ? n : m }
task Gather(all: List<Int>) -> List<Int> { return all }
task Tidy { always }
switch Size(n: Int) { case big when n > 5 }
map Each(all: List<Int>) -> List<Int> {}
"""


def pipeline(connections, result="Int"):
    lines = (f"    use {each} // {number}\n" for number, each in enumerate(connections.split(", ")))
    return f"{NODES}pipeline Main(n: Int) -> {result} {{\n{''.join(lines)}}}\n"


def offers(source, start, end):
    """The text that each refactoring gives, by the first word of its title."""
    found = {}
    for fix in refactorings(workspace(source), MAIN, start, end):
        found[fix.title.split()[0]] = edited_file(source.encode(), fix.edits).decode()
    return found


def offers_for(source, selected):
    start = source.index(selected)
    return offers(source, start, start + len(selected))


CHAIN = pipeline("input -> A, A -> B, B -> C, C -> output")
BRANCH = pipeline("input -> Size, Size.big -> A, A -> B, Size.otherwise -> C, B -> output, C -> output")
ARGUMENTS = pipeline('A(n + size("//")), B(A) -> C, Either(m = C + A), Either -> output')
BLOCKS = f"""{NODES}pipeline Main(n: Int) -> List<Int> {{
    use A(n) // 0
    for x in [A, 2] {{
        use B(x + loop.index) // 1
        if B > 5 {{
            use C(B) // 2
            use A(C) as Again // 3
        }}
        let y = Again ?? x
    }}
    use Gather(y) // 4
    return Gather
}}
"""


def test_wrapping_takes_comments_along_and_unwrapping_undoes_it():
    source = CHAIN.replace("    use A", "    // why\n    use A")
    wrapped = offers_for(source, "-> B // 1\n    use B")["Wrap"]
    assert "    parallel {\n        // why\n        use A -> B // 1\n        use B -> C // 2\n    }\n" in wrapped
    cursor = wrapped.index("parallel")
    assert offers(wrapped, cursor, cursor) == {"Unwrap": source}


def test_extracting_makes_ports_of_the_edges_that_cross():
    assert offers_for(CHAIN, "use A -> B")["Extract"].removeprefix(NODES) == (
        "pipeline Main(n: Int) -> Int {\n"
        "    use Extracted()\n"
        "    use input.n -> Extracted.n // 0\n"
        "    use Extracted.n -> C // 2\n"
        "    use C -> output // 3\n"
        "}\n\n"
        "pipeline Extracted(n: Int) -> (n: Int) {\n"
        "    use input.n -> A\n"
        "    use A -> B // 1\n"
        "    use B -> output.n\n"
        "}\n"
    )


def test_extracting_a_block_turns_what_it_reads_into_parameters():
    start, end = BLOCKS.index("for x"), BLOCKS.index("use Gather")
    outer, inner = offers(BLOCKS, start, end)["Extract"].removeprefix(NODES).split("\n\n")
    assert "    use Extracted(A)\n    use Gather(Extracted.all) // 4\n" in outer
    assert inner.startswith("pipeline Extracted(items: Int) -> (all: List<Int>) {\n    for x in [items, 2] {\n")
    assert inner.endswith('    }\n    return {"all": y}\n}\n')


def test_new_names_are_fresh():
    assert "use Extracted2()" in offers_for(CHAIN + "type Extracted {}", "use A -> B")["Extract"]


def test_a_block_that_is_emptied_goes():
    source = CHAIN.replace("use A -> B // 1", "parallel { use A -> B }")
    outer, inner = offers_for(source, "use A -> B")["Extract"].split("pipeline Extracted")
    assert ("parallel" in outer, "parallel" in inner) == (False, True)


@pytest.mark.parametrize(
    ("source", "selected"),
    [
        (BRANCH, "use A -> B // 2\n    use Size.otherwise -> C"),
        (pipeline("input -> A, A -> output, A.ok -> Tidy"), "use A.ok -> Tidy"),
    ],
    ids=["two branches", "clean-up"],
)
def test_what_a_call_would_change_is_not_extracted(source, selected):
    assert list(offers_for(source, selected)) == ["Wrap"]


def test_nothing_is_offered_in_a_file_with_errors_or_away_from_connections():
    assert offers_for(CHAIN + "task {", "use A -> B") == offers_for(CHAIN, "task A") == {}


@pytest.mark.parametrize(
    "source",
    [
        CHAIN,
        BRANCH,
        pipeline("input -> Risky, Risky -> A, Risky.error -> Rescue, A -> output, Rescue -> output"),
        pipeline("input -> Size, Size.big -> A, A -> Either.n, input -> Either.m, Either -> output"),
        pipeline("input -> A, input -> B, A.ok -> B.after, B -> Gather, A -> Gather, Gather -> output", "List<Int>"),
        pipeline("input -> Each, Each.item -> A, A -> B, B -> Each.end, Each.done -> output", "List<Int>"),
        ARGUMENTS,
        BLOCKS,
    ],
    ids=["chain", "branch", "error", "optional", "gather", "loop", "arguments", "blocks"],
)
def test_every_offer_checks_and_keeps_the_comments_and_the_results(project, source):
    def results(text):
        return [project.run(text, {"n": n}).outputs for n in (0, 9)]

    lines = list(re.finditer("use .*", source))
    offered = [offers(source, first.start(), last.end()) for first, last in combinations_with_replacement(lines, 2)]
    assert any("Extract" in each for each in offered)
    expected = results(source)
    for text in {text for each in offered for text in each.values()}:
        assert [found for found in check(text) if found.severity != "info"] == []
        assert sorted(re.findall("// .*", text)) == re.findall("// .*", source)
        assert results(text) == expected
