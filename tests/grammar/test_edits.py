import pytest

from pipec_grammar import syntax
from pipec_grammar.edits.declarations import connecting, declaring, importing, task_text
from pipec_grammar.edits.lists import removing_arguments
from pipec_grammar.edits.statements import Rewrite
from pipec_grammar.edits.text import edited_file
from pipec_grammar.parser.parse import decode, parse_file


def after(text, make):
    """The text after the edits that `make` gives for the file and its last declaration."""
    file = parse_file(decode("main.pipe", text.encode()))
    data = edited_file(text.encode(), make(file, file.declarations[-1] if file.declarations else None))
    assert parse_file(decode("main.pipe", data)).diagnostics == ()
    return data.decode()


def rewritten(text, change):
    def make(_, pipeline):
        change(rewrite := Rewrite(pipeline), *syntax.walk(pipeline.body))
        return rewrite.edits()

    return after(text, make)


def test_a_declaration_goes_above_the_comments_of_the_one_that_needs_it():
    task = task_text("A", {"n": "Int"}, "Int", ["return n"])
    assert after("// top\n\n/// doc\npipeline P {}\n", lambda file, last: declaring(file, task, last.name.span)) == (
        "// top\n\ntask A(n: Int) -> Int { return n }\n\n/// doc\npipeline P {}\n"
    )
    assert after("task B {} // end", lambda file, _: declaring(file, "task A {}")) == "task B {} // end\n\ntask A {}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", 'import A from "a b.pipe"\n'),
        ("// top\n\ntask B {}\n", '// top\n\nimport A from "a b.pipe"\n\ntask B {}\n'),
        ('import B from "a b.pipe"\n', 'import B, A from "a b.pipe"\n'),
        ('import B from "b.pipe" // why\r\n', 'import B from "b.pipe" // why\r\nimport A from "a b.pipe"\r\n'),
    ],
)
def test_an_import_joins_the_others(text, expected):
    assert after(text, lambda file, _: importing(file, "A", "a b.pipe")) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("{ use A() }", "{ use A(m = n) }"),
        ("{ use A(\n  1, // one\n) }", "{ use A(\n  1, // one\n  m = n,\n) }"),
        ("{ use A }", "{\n    use input.n -> A.m\n    use A\n}"),
        ("{\n\tparallel { use B -> A }\n}", "{\n\tuse input.n -> A.m\n\tparallel { use B -> A }\n}"),
        ("{\n  if c {\n    use A\n  }\n}", "{\n  if c {\n    use input.n -> A.m\n    use A\n  }\n}"),
    ],
)
def test_an_input_is_connected_as_its_node_is_written(body, expected):
    assert after(f"pipeline P {body}", lambda _, last: connecting(last, "A", "m", "n", "input.n")) == (
        f"pipeline P {expected}"
    )


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [([0], "b = [2, 3], c = (4)"), ([1], '"//,", c = (4)'), ([2], '"//,", [2, 3]'), ([1, 2], '"//,"'), ([0, 1, 2], "")],
)
def test_arguments_keep_their_parameters_when_others_go(numbers, expected):
    text = 'pipeline P { use A("//,", [2, 3], c = (4)) }'
    assert after(text, lambda _, last: removing_arguments(last.body[0], numbers, "abc")) == (
        f"pipeline P {{ use A({expected}) }}"
    )


def test_wrapping_leaves_strings_alone_and_unwrapping_undoes_it():
    text = "pipeline P {\n    let a = '''\n// text'''\n    // why\n    use B(\"//\") // so\n    use C\n}\n"
    wrapped = rewritten(text, lambda rewrite, a, b, c: rewrite.wrap([a, b], "parallel"))
    assert wrapped == (
        "pipeline P {\n    parallel {\n        let a = '''\n// text'''\n        // why\n"
        '        use B("//") // so\n    }\n    use C\n}\n'
    )
    assert rewritten(wrapped, lambda rewrite, group, *_: rewrite.unwrap(group)) == text


def test_a_removed_line_takes_its_note_and_an_emptied_group_but_no_other_comment():
    text = "pipeline P {\n    use A\n\n    parallel { // fast\n      // these\n      /// b\n      let b = 1\n    }\n}"
    assert rewritten(text, lambda rewrite, a, group, b: rewrite.remove(b)) == (
        "pipeline P {\n    use A\n\n    // fast\n    // these\n}"
    )


def test_each_line_keeps_its_own_ending():
    text = "\ufeffpipeline P {\r\n    use A\n\r    use B\r\n\n    use C\r}"
    assert rewritten(text, lambda rewrite, a, b, c: (rewrite.remove(b), rewrite.insert_after(c, "use D"))) == (
        "\ufeffpipeline P {\r\n    use A\n\r    use C\r    use D\r\n}"
    )
