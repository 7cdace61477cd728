import re
from collections import defaultdict
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from driving import ROOT
from pipec_grammar import syntax
from pipec_grammar.expression import Node
from pipec_grammar.format.formatter import format_source
from pipec_grammar.parser.parse import FileParser, ParseError, parse_file
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import scan

LONG = "a_name_that_takes_up_a_third_of_the_line"


def formatted(text):
    return format_source(Source("main.pipe", text))


def meaning(text):
    """The tree with its docs, and with what each allowance covers, but with no positions."""
    file = parse_file(Source("main.pipe", text))
    assert not file.diagnostics, text
    allowed = defaultdict(list)
    for each in file.allowances:
        allowed[each.covers and each.covers.start] += [code.text for code in each.codes]

    def plain(node):
        if isinstance(node, syntax.Text):
            return node.value
        if isinstance(node, Span):
            return None
        if isinstance(node, Node):
            fields = (value for name, value in structs.asdict(node).items() if name != "span")
            return type(node).__name__, allowed.get(node.span.start), *map(plain, fields)
        return tuple(map(plain, node)) if isinstance(node, tuple) else node

    return plain(file.declarations)


def comments(text):
    edges = [0, *(at for token in scan(Source("", text)).tokens for at in (token.span.start, token.span.end))]
    gaps = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=False))
    return [comment.rstrip() for gap in gaps for comment in re.findall("//.*", gap)]


def assert_faithful(text):
    once = formatted(text)
    assert meaning(once) == meaning(text)
    assert comments(once) == comments(text)
    assert formatted(once) == once
    return once


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("\n\n  // only this  \n\n", "// only this\n"),
        (
            "task  A{ }\n\n\n\ntask B ( x :Int? )@ far->Int{return-x;}",
            "task A {}\n\ntask B(x: Int?) @far -> Int { return -x }\n",
        ),
        ("task A { sleep 1s; cache }", "task A {\n    sleep 1s\n    cache\n}\n"),
        ("state s:List<Int>=[0x10,- 1]", "state s: List<Int> = [0x10, -1]\n"),
        ("type T{a:Int,}", "type T {\n    a: Int,\n}\n"),
        ("task A{return(a)?f (b)[ 0 ]:{'k':!c in[1]}}", "task A { return (a) ? f(b)[0] : {'k': !c in [1]} }\n"),
        ("pipeline P{parallel{use A . x->B;}}", "pipeline P {\n    parallel {\n        use A.x -> B\n    }\n}\n"),
        ('test "t"{run P expect true}', 'test "t" {\n    run P\n    expect true\n}\n'),
        ("task A { send each; cache }", "task A {\n    send each;\n    cache\n}\n"),
        (
            'task A { shell """\n\ta\n\n\t\tb\n\t""" }',
            'task A {\n    shell """\n        a\n\n        \tb\n    """\n}\n',
        ),
        ("task A(x: Int, // why\n y: Int) {}", "task A(\n    x: Int, // why\n    y: Int,\n) {}\n"),
        ("pipeline P { use A } // pipec: allow T0003", "// pipec: allow T0003\npipeline P {\n    use A\n}\n"),
        ("pipeline P {\nuse A  // pipec: allow T0003\n}", "pipeline P {\n    use A // pipec: allow T0003\n}\n"),
        (
            f"task A({LONG}: Int, {LONG}: Int, {LONG}: Int) -> (b: Int) {{ cache }}",
            "task A(\n" + f"    {LONG}: Int,\n" * 3 + ") -> (b: Int) {\n    cache\n}\n",
        ),
        (
            f"task A {{ return {LONG} && f({LONG}) && {LONG} }}",
            f"task A {{\n    return {LONG}\n        && f({LONG})\n        && {LONG}\n}}\n",
        ),
        (
            f"task A {{ return size([{LONG}, {LONG}, {LONG}]) }}",
            "task A {\n    return size([\n" + f"        {LONG},\n" * 3 + "    ])\n}\n",
        ),
        ("type S='a'|'b' let n=2GB??1", "type S = 'a' | 'b'\nlet n = 2GB ?? 1\n"),
        (
            "pipeline P{use A (1,n=2)as B->C;if(a){use A}else{let b=1}for x in y{for z in x{use A()}}}",
            "pipeline P {\n    use A(1, n = 2) as B -> C\n    if (a) { use A } else { let b = 1 }\n"
            "    for x in y {\n        for z in x { use A() }\n    }\n}\n",
        ),
        (
            f"pipeline P {{ if {LONG} && {LONG} {{ use {LONG} }} else {{ use A }} }}",
            f"pipeline P {{\n    if {LONG} && {LONG} {{\n        use {LONG}\n"
            f"    }} else {{\n        use A\n    }}\n}}\n",
        ),
        (
            f"on message 'm' when {LONG} && {LONG} run P with {LONG}",
            f"on message 'm' when {LONG} && {LONG}\n    run P with {LONG}\n",
        ),
    ],
)
def test_the_style(text, expected):
    assert assert_faithful(text) == expected


def test_a_long_list_is_formatted_like_any_other():
    assert assert_faithful(f"let xs = [{'-1,' * 1000} 2]") == "let xs = [\n" + "    -1,\n" * 1000 + "    2,\n]\n"


def test_a_broken_file_is_refused():
    with pytest.raises(ParseError):
        formatted("task A {")


def test_parentheses_may_nest_deeper_than_the_stack():
    assert_faithful(f"state s: Int = {'(' * 1500}1{')' * 1500}")


def test_indentation_stops_at_the_width_of_a_line():
    lines = assert_faithful("state s: Int = " + "( //\n" * 100 + "1" + ")" * 100).splitlines()
    assert max(len(line) - len(line.lstrip()) for line in lines) == 120


@pytest.mark.parametrize("path", sorted((ROOT / "samples").rglob("*.pipe")), ids=lambda path: path.stem)
def test_the_samples_are_formatted(path):
    text = path.read_text(encoding="utf-8")
    assert formatted(text) == text


# A program is drawn from these rules. Spaces part the symbols, and each rule's first choice ends soonest.
FIRST_RULES = {
    "FILE": ["DECLARATION", "DECLARATION FILE"],
    "DECLARATION": [
        "import NAME as NAME , NAME from STRING",
        "type NAME { FIELDS }",
        "persistent state NAME : TYPE = EXPR",
        "task NAME { STATEMENTS }",
        "task NAME ( FIELDS ) @ NAME -> ( FIELDS ) { STATEMENTS }",
        "switch NAME ( FIELDS ) { case NAME when EXPR END case NAME when EXPR END }",
        "while NAME ( FIELDS ) -> TYPE { limit EXPR or fail END }",
        "pipeline NAME ( FIELDS ) -> TYPE { CONNECTIONS }",
        "on change state . NAME run NAME with NAME = EXPR , NAME overlap drop",
        "test STRING { run NAME given state . NAME = EXPR mock NAME returns EXPR expect EXPR }",
    ],
    "FIELDS": ["", "NAME : TYPE", "NAME : TYPE = EXPR", "NAME : TYPE , FIELDS", "NAME : TYPE = EXPR , FIELDS"],
    "TYPE": ["Int", "Text ?", "List < TYPE >", "Map < TYPE > ?"],
    "STATEMENTS": ["", "STATEMENT END", "STATEMENT END STATEMENTS"],
    "STATEMENT": [
        "cache",
        "shell TEXT",
        "template html TEXT with NAME , NAME = EXPR",
        "python from STRING",
        "ask TEXT",
        "secret TEXT",
        "return EXPR",
        "send each EXPR",
        "set state . NAME = EXPR",
        "signal STRING key EXPR data EXPR",
        "retry 3 backoff 2s on STRING , 1",
    ],
    "CONNECTIONS": ["USE", "USE CONNECTIONS", "parallel { CONNECTIONS }", "parallel { CONNECTIONS } CONNECTIONS"],
    "USE": ["use NAME END", "use NAME . NAME -> NAME . NAME END"],
    "END": ["", ";"],
    "EXPR": ["OPERAND", "OPERAND OPERATOR EXPR", "OPERAND ? OPERAND : EXPR", "- OPERAND", "! OPERAND"],
    "OPERATOR": ["+", "-", "/", "&&", "||", "<", ">=", "in"],
    "OPERAND": [
        *("NAME", "1", "1e3", "STRING", "TEXT", "[ ]", "f ( )", "( EXPR )", "[ EXPR , EXPR ]", "[ EXPR , ]"),
        *("{ STRING : EXPR }", "OPERAND . NAME", "OPERAND . f ( EXPR , EXPR )", "OPERAND [ EXPR ]"),
    ],
    "NAME": ["a", "r", "timeout", "use", LONG],
}
ADDED_RULES = {
    "DECLARATION": [
        "type NAME = STRING | STRING",
        "type NAME = File with STRING , STRING",
        "let NAME = EXPR",
        "shared state NAME : TYPE = EXPR",
        "on schedule STRING zone STRING catchup 7d run NAME with NAME = EXPR , NAME",
        "on webhook STRING secret STRING when EXPR key EXPR run NAME",
        "on failed NAME key EXPR run NAME",
        "test STRING { run NAME mock NAME fails STRING as NAME when EXPR mock NAME returns EXPR when EXPR }",
        *["pipeline NAME { CONNECTIONS }"] * 4,
    ],
    "STATEMENT": [
        *("temp", "isolated", "needs NAME = EXPR , NAME = EXPR", "env pip STRING , STRING", "env pip from STRING"),
        *("env conda STRING", "retry 1 backoff 2s * EXPR jitter on 1", "timeout NAME * EXPR"),
    ],
    "USE": [
        *("use NAME ( ) END", "use NAME ( EXPR , NAME = EXPR ) as NAME -> NAME END", "use NAME ( EXPR , ) END"),
        *("use NAME as NAME", "let NAME = EXPR END", "return EXPR END", "parallel for NAME in EXPR { }"),
        "for NAME in EXPR key EXPR concurrency EXPR as NAME { CONNECTIONS }",
        "if EXPR { USE } else { USE }",
        "if EXPR { CONNECTIONS } else if EXPR { } END",
    ],
    "OPERATOR": ["??"],
    "OPERAND": ["1.5GB", "90s"],
    "NAME": ["let", "for", "else", "key"],
}
RULES = {symbol: choices + ADDED_RULES.get(symbol, []) for symbol, choices in FIRST_RULES.items()}
STRINGS = ['"a // b"', "'{'", 'r"\\"', "'''x\n  y'''"]
BLOCK_LINES = ["", " ", "\t", "      ", "a", "  b ", "\tc", "  \td", "        // e", '""f']
GAPS = [" "] * 20 + ["\n", "\t", "\n\n\n", " \n  ", " \t\n", "\n\xa0"]
COMMENTS = [" // note{}\n", "\n\n//{} \n\n", " /// doc{}\n", "\n  /// doc{}\n"]
COMMENTS += [" // pipec: allow T{:04}\n", "\n// pipec: allow T{:04}\n"]


def program(random, rules=RULES):
    def words(symbol, depth):
        if symbol in rules:
            choice = random.choice(rules[symbol]) if depth < 8 else rules[symbol][0]
            return [word for part in choice.split() for word in words(part, depth + 1)]
        if symbol == "TEXT":
            lines = random.choices(BLOCK_LINES, k=random.randint(1, 5))
            return [random.choice(['"""', 'r"""']) + "\n".join(lines) + '"""']
        return [random.choice(STRINGS) if symbol == "STRING" else symbol]

    def gap():
        if random.random() < density:
            return random.choice(COMMENTS).format(random.randrange(10_000)) + gap()
        return random.choice(GAPS)

    density = random.choice([0, 0.03, 0.3])
    return gap() + "".join(word + gap() for word in words("FILE", 0))


@settings(max_examples=400)
@given(st.randoms(use_true_random=True).map(program))
def test_formatting_keeps_the_tree_and_the_comments_and_settles(text):
    assert_faithful(text)


ADDED_WORDS = """
    let for if else shared temp isolated needs env pip conda container jitter zone catchup settle webhook file failed
    completed waiting interrupted missed as key when return concurrency secret GB
"""


@given(st.randoms(use_true_random=True))
def test_a_word_that_became_a_keyword_is_still_a_name(random):
    marked = program(random, FIRST_RULES | {"NAME": [f"NAMED_{word}" for word in ADDED_WORDS.split()]})
    assert repr(meaning(marked.replace("NAMED_", ""))) == repr(meaning(marked)).replace("NAMED_", "")


SAMPLES = [path.read_text(encoding="utf-8") for path in sorted((ROOT / "samples").rglob("*.pipe"))]
SOUP = sorted({word for choices in RULES.values() for choice in choices for word in choice.split()})
SOUP += [*"\n\"'\\#\xa0\u200b\u201c\u2028\x1cé", '"""', "'''", "/*", "//", "1.", "0x", "f'a'", "for", "if", *COMMENTS]


def damaged(random, text):
    """The text with a few of its words dropped, repeated, or replaced by any others."""
    words = re.findall(r"\w+|\s+|.", text) or [""]
    for _ in range(random.randint(1, 3)):
        at, soup = random.randrange(len(words) + 1), random.choices(SOUP, k=random.choice([1, 1, 2, 20]))
        words[at : at + random.randrange(3)] = random.choice(
            [[], words[at : at + 5], [random.choice(["", " "]).join(soup)]]
        )
    return "".join(words)


def assert_survives_damage(seed):
    random, editing = Random(seed), FileParser()
    text = random.choice([random.choice(SAMPLES)[:1500], program(random), ""])
    editing.parse(Source("main.pipe", text))
    source = Source("main.pipe", text := damaged(random, text))
    mistakes = parse_file(source).diagnostics
    assert editing.parse(source) == parse_file(source), text
    for found in mistakes:
        spans = [found.span, *(edit.span for edit in (found.fix.edits if found.fix else ()))]
        assert found.help and all(0 <= span.start <= span.end <= len(text) for span in spans), text
    if not mistakes:
        assert_faithful(text)


def test_a_damaged_source_gets_located_errors_or_formats_faithfully():
    for seed in range(150):
        assert_survives_damage(seed)
