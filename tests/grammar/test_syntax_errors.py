import pytest

from pipec_grammar.parser.parse import parse_file
from pipec_grammar.source import Source
from pipec_grammar.syntax import Broken


def parse(text):
    return parse_file(Source("main.pipe", text))


@pytest.mark.parametrize(
    ("text", "underlined", "said"),
    [
        ("pipeline P { use A -> B -> C }", "->", "one arrow"),
        ("pipeline P { use A |> B }", "|>", "`->`"),
        ("pipeline P { use A.b.c }", ".c", "one port"),
        ("pipeline P { parallel { } }", "parallel { }", "empty"),
        ("pipeline P { A -> B }", "A", "`use` before"),
        ("pipeline P {\n use A ->\n use B\n}", "->", "missing"),
        ("task A(size Int) {}", "size", "`size: Int`"),
        ("task A(a: List[Int]) {}", "[", "`List<Int>`"),
        ("task A(a: Int,", "(", "never closed"),
        ("task A {\n cache", "cache", "missing `}`"),
        ("task A {\n shell 'ls\n sleep 5'\n}", "'ls", "never closed"),
        ('task A {\n shell """\n ls\n}\ntask B { shell """ls""" }', '"""', "never closed"),
        ("task A { shell \u201cls\u201d }", "\u201cls\u201d", "straight"),
        ("# one\n# two\ntask A {}", "#", "`//`"),
        ("task A { return a = 1 }", "=", "`==`"),
        ("task A { return a or b }", "or", "`||`"),
        ("task A { return not a }", "not", "`!`"),
        ("task A { timeout 5 }", "5", "no unit"),
        ("task A { timeout 5min }", "5min", "`5m`"),
        ("task A { pyhton 'x' }", "pyhton", "`python`"),
        ("piepline P { use A }", "piepline", "`pipeline`"),
        ("task A { return 9223372036854775808 }", "9223372036854775808", "`Int`"),
        (r"task A { shell 'a\d' }", r"\d", "raw string"),
        (r"task A { return '\ud800' }", r"\ud800", "Unicode"),
        ("task A { return größe }", "größe", "ASCII"),
        ("type R {\n a: Int\n b: Int\n}", "Int", "comma"),
        ("state a: Int =", "=", "missing"),
        ("task A {} }", "}", "closes nothing"),
        ('task A { shell "grep -c "^>" $f" }', '"', "ends the string"),
        ("task A { shell 'echo it's' }", "'", "ends the string"),
        ("task A {}\n\ufefftask B {}", "\ufeff", "U+FEFF"),
        ("pipeline P { use A \u2013> B }", "\u2013", "en dash"),
        ("pipeline P { use A\u200b }", "\u200b", "zero width space"),
        ("pipeline P { use 4 -> A.n }", "4", "`use Task(n = 4)`"),
        ("task A { shell 'date' when a }", "when", "`if condition"),
        ("task A { threads 4 }", "threads", "`needs cpus = 4`"),
        ("task A { container 'ubuntu' }", "container", "`env container"),
        ("task A { needs memory = 2 GiB }", "2 GiB", "`2GiB`"),
        ("task A { needs memory = 8G }", "8G", "`8GB`"),
        ("task A { needs memory = 512KB }", "512KB", "`512kB`"),
        ("task A { needs cpus: 2 }", ":", "`cpus = "),
        ("task A { needs time = 1h30m }", "1h30m", "`1h + 30m`"),
        ("task A { env FOO = 1 }", "FOO", "`export`"),
        ("task A { return a ?: b }", "?:", "`??`"),
        ("task A { return xs.map(x => x) }", "=>", "`items.map(x,"),
        ("process A { cache }", "process", "`task`"),
        ("enum S { a, b }", "enum", '"tumour" |'),
        ("type Id = Int", "Int", "another name"),
        ("type R = { id: Int }", "{", "`type Name {"),
        ("persistent shared state n: Int = 0", "persistent shared", "`shared state`"),
        ("on fails P run Q", "fails", "`failed`"),
        ("on cron '* * * * *' run Q", "cron", "`schedule`"),
        ("on webhook 'w' run P", "on webhook 'w'", "secret"),
        ("on message 'm' zone 'UTC' run P", "zone 'UTC'", "`on schedule`"),
        ("on file 'f' settle 1s settle 2s run P", "settle 2s", "twice"),
        ("test 't' { run P mock A returns 1 as declined }", "declined", "`fails`"),
        ("pipeline P { scatter (x in xs) { use A } }", "scatter", "`parallel for"),
        ("pipeline P { call A { input: n = 1 } }", "call", "`use Task("),
        ("pipeline P { for (x in xs) { use A } }", "(", "no parentheses"),
        ("pipeline P { for i, x in xs { use A } }", ",", "`loop.index`"),
        ("pipeline P {\n for x in xs:\n  use A\n}", ":", "`{`"),
        ("pipeline P { if a { use A } elif b { use B } }", "elif", "`else if`"),
        ("pipeline P { use A else { use B } }", "else", "no `if`"),
        ("pipeline P { let x = a if b else c }", "else", "`condition ?"),
        ("pipeline P { let x: Int = 1 }", ":", "type of its value"),
        ("pipeline P { use A(n: 1) }", ":", "`n = "),
        ("pipeline P { use A(n = 1, 2) }", "2", "before `n`"),
        ("pipeline P { use A with n = 1 }", "with", "parentheses"),
        ("pipeline P { use A -> B(1) }", "(", "line of its own"),
        ("pipeline P { use A as B(1) }", "(", "`use Task(a) as Name`"),
        ("pipeline P { use A(1).x -> B }", ".", "no port"),
        ("pipeline P { use A -> B { use C }", "{", "a pipeline holds"),
        ("task A { cache true }", "true", "no value"),
        ("task A { secret TOKEN }", "TOKEN", "in quotes"),
        ("task A { return f'{a}.txt' }", "f", "`+`"),
        ("task A { shell f'cat {a}' }", "f", "f-strings"),
        ("task A { return [x for x in a] }", "for", ".map("),
        ("task A { return (1, 2) }", ",", "tuples"),
        ("task A(a: Map<Text, Int>) {}", ",", "`Map<Int>`"),
    ],
)
def test_a_slip_gives_one_helpful_error_and_hides_nothing(text, underlined, said):
    file = parse(text + "\ntask Last {}")
    (found,) = file.diagnostics
    assert (found.code.id, found.span.text) == ("P0001", underlined)
    assert said in f"{found.message} {found.help}"
    assert file.declarations[-1].name.text == "Last"


def test_separate_mistakes_in_one_body_are_all_reported():
    file = parse("""task A(n Int) {
        timeout 5
        retyr 2
        python from "a:b"
            with n
        return n and n
    }
    pipeline P {
        parallel { use A(,) }
        use A -> B
        use B |> C
    }""")
    assert [found.span.line for found in file.diagnostics] == [1, 2, 3, 6, 9, 11]


@pytest.mark.parametrize(
    ("text", "keyword", "names"),
    [
        ("task A( {}", "task", ["A"]),
        ("tsak A {}", "task", ["A"]),
        ("taskA {}", "task", ["A"]),
        ("task {}", "task", []),
        ("persistent state n Int = 0", "state", ["n"]),
        ("import A, B as C 'x.pipe'", "import", ["A", "C"]),
        ("from 'x.pipe' import A", "import", ["A"]),
    ],
)
def test_a_broken_declaration_keeps_its_names(text, keyword, names):
    (broken,) = parse(text).declarations
    assert isinstance(broken, Broken)
    assert (broken.keyword, [name.text for name in broken.names]) == (keyword, names)


@pytest.mark.parametrize(
    ("chain", "split", "safe"),
    [
        ("use A.x -> B -> C -> D.y // why", "use A.x -> B\n  use B -> C\n  use C -> D.y // why", True),
        ("use A -> B // why\n  -> C", "use A -> B // why\n  use B -> C", True),
        ("use A -> B.x -> C", "use A -> B.x\n  use B -> C", False),
    ],
)
def test_a_chain_is_split(chain, split, safe):
    text = f"pipeline P {{\n  {chain}\n}}"
    (found,) = parse(text).diagnostics
    for edit in reversed(found.fix.edits):
        text = text[: edit.span.start] + edit.text + text[edit.span.end :]
    assert (text, found.fix.safe) == (f"pipeline P {{\n  {split}\n}}", safe)


def test_a_flood_of_errors_is_cut_short():
    codes = [found.code.id for found in parse("task A( {}\n" * 1000).diagnostics]
    assert codes == ["P0001"] * 200 + ["P0003"]
