from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipec_grammar.errors import MAX_TOKENS
from pipec_grammar.literals import parse_duration
from pipec_grammar.parser.parse import FileParser, ParseError, decode, parse_file, parse_type
from pipec_grammar.source import Source

EVERYTHING = """
import Weigh, Label as Sticker from "depot.pipe"
on schedule "0 6 * * *" run Ship with n = 1 overlap drop
/// A box.
///   Any size.
type Parcel {
    /// In grams.
    weight: Int = 0, type: List<Text>= [], timeout: Map<Int?>?,
}
persistent state sent: Int = 0
on change state.sent run Ship
state seen: Bool = false
task Pack(in: Int, each: Int) @cluster -> (box: File = "a.zip") {
    template html from "box.j2" with in, n = each + 1;
    retry 2 backoff 250ms on "OSError", 3
    timeout 2m slots 2 secret "KEY" cache
    signal "packed" key in data {"n": 1}
    wait "go"
    send each [1, 2]
    set state.sent = state.sent + 1
    send each
}
switch Sort(n: Int) {
    /// Needs two people.
    case heavy when n in [1, 2]; case case when true
}
while Again(limit: Int) -> Int { condition limit < 3 limit limit or fail }
pipeline Ship(n: Int) -> Int { use use -> parallel.use; parallel { use Pack parallel { use Sort } } }
test "ships" { run Ship with n = 2 given state.sent = 1 mock Pack fails "no" mock Weigh returns 3 expect true }
"""


def parsed(text):
    file = parse_file(Source("main.pipe", text))
    assert file.diagnostics == ()
    return file


def text_of(written):
    return parsed(f"task A {{ shell {written} }}").declarations[0].statements[0].text


def test_every_declaration_parses():
    imports, timer, record, sent, change, seen, task, switch, loop, pipeline, test = parsed(EVERYTHING).declarations
    assert [each.span.text for each in imports.names] == ["Weigh", "Label as Sticker"]
    assert (timer.kind, timer.subject.value, timer.overlap.text) == ("schedule", "0 6 * * *", "drop")
    assert ([name.text for name in change.subject], change.arguments) == (["state", "sent"], None)
    assert [field.type.span.text for field in record.fields] == ["Int", "List<Text>", "Map<Int?>?"]
    assert (sent.persistent, seen.persistent) == (True, False)
    assert (task.placement.text, task.outputs[0].default.value) == ("cluster", "a.zip")
    assert [case.name.text for case in switch.cases] == ["heavy", "case"]
    assert (loop.kind, loop.result.name.text, loop.statements[1].or_fail) == ("while", "Int", True)
    assert pipeline.body[0].target.port.text == "use"
    assert pipeline.body[1].body[1].span.text == "parallel { use Sort }"
    assert [each.keyword.text for each in test.statements] == ["given", "mock", "mock", "expect"]
    assert (test.statements[1].fails.value, test.statements[2].returns.value) == ("no", 3)


def test_statements_keep_their_parts():
    template, retry, timeout, *_, signal, wait, many, _, one = parsed(EVERYTHING).declarations[6].statements
    assert (template.html, template.external, template.text.value) == (True, True, "box.j2")
    assert [each.value.span.text for each in template.arguments] == ["in", "each + 1"]
    assert (retry.times.value, retry.backoff.constant, [each.value for each in retry.on]) == (2, 0.25, ["OSError", 3])
    assert timeout.duration.constant == 120
    assert (signal.key.text, signal.data.span.text, wait.key) == ("in", '{"n": 1}', None)
    assert (many.each, one.each, one.value.text) == (True, False, "each")


def test_a_pipeline_holds_arguments_and_blocks():
    (pipeline,) = parsed("""pipeline P {
        use A(1, n = "x") as B -> C.in
        parallel for x in xs as Each key x.id concurrency 2 { let y = x ?? 2kB }
        if a { use A() } else if b { } else { use A as D }
        return y
    }""").declarations
    use, loop, choice, result = pipeline.body
    assert [(each.name and each.name.text, each.value.value) for each in use.arguments] == [(None, 1), ("n", "x")]
    assert (use.parentheses.text, use.alias.text, use.target.port.text) == ('(1, n = "x")', "B", "in")
    assert (loop.parallel, loop.key.span.text, loop.concurrency.value, loop.alias.text) == (True, "x.id", 2, "Each")
    assert (loop.body[0].value.operator, loop.body[0].value.right.value) == ("??", 2000)
    assert [each.condition and each.condition.text for each in choice.branches] == ["a", "b", None]
    assert [[use.arguments for use in each.body] for each in choice.branches] == [[()], [], [None]]
    assert result.value.text == "y"


def test_types_resources_triggers_and_mocks_keep_their_parts():
    status, bam, limit, mark, hook, alert, task, test = parsed("""
        type Status = "a" | "b" type Bam = File with ".bai", "^.dict"
        let limit = 1d shared state mark: Int = 0 on webhook "w" key k secret "S" when w run P
        on failed P run Alert
        task T { needs cpus = 2, time = limit env pip from "r.txt" retry 1 backoff limit * 2 jitter on 3 temp }
        test "t" { run T mock T fails "no" as declined when attempt < 3 }
    """).declarations
    assert [each.value for each in (*status.choices, *bam.companions)] == ["a", "b", ".bai", "^.dict"]
    assert (limit.value.value.days, mark.shared, mark.persistent) == (1, True, True)
    assert (hook.secret.value, hook.when.text, hook.key.text) == ("S", "w", "k")
    assert (alert.kind, alert.subject[0].text, alert.pipeline.text) == ("failed", "P", "Alert")
    needs, env, retry, temp = task.statements
    assert [each.name.text for each in needs.entries] == ["cpus", "time"]
    assert (env.kind, env.external, env.values[0].value, temp.keyword.text) == ("pip", True, "r.txt", "temp")
    assert (retry.backoff.constant, retry.backoff.span.text, retry.jitter) == (None, "limit * 2", True)
    assert (test.statements[0].code.text, test.statements[0].when.operator) == ("declined", "<")


def test_statements_with_strings_are_kept_through_an_edit():
    editing, rest = FileParser(), ' use X use A("a b", [1]) as B; let c = f("}") use C use D }'
    before = editing.parse(Source("a", "pipeline P {\n use Z\n" + rest)).declarations[0].body
    after = editing.parse(Source("a", "pipeline P {\n use Y(1)\n" + rest)).declarations[0].body
    assert [old is new for old, new in zip(before, after, strict=True)] == [False, False, True, True, True, False]
    assert after[2].span.text == 'use A("a b", [1]) as B'


def test_docs_go_to_what_follows():
    declarations = parsed(EVERYTHING).declarations
    assert declarations[2].doc == "A box.\n  Any size."
    assert [field.doc for field in declarations[2].fields] == ["In grams.", "", ""]
    assert declarations[7].cases[0].doc == "Needs two people."


@pytest.mark.parametrize("name", ["Żółw", "Café", "हिन्दी", "データ", "한글", "שָׁלוֹם", "task"])
def test_a_node_may_have_any_letters_composed_or_not(name):
    for form in ("NFC", "NFD"):
        assert parsed(f"task {normalize(form, name)} {{}}").declarations[0].name.text == normalize("NFC", name)


def test_allowances_cover_a_declaration_or_a_connection():
    file = parsed("""
        // pipec: allow T0003, T0004 as it is the hub
        task A {}
        pipeline P {
            parallel {
                // pipec: allow T0010
                use A -> B
            }
            use C // pipec: allow T0001
            use D
        }""")
    assert [(sorted(code.text for code in each.codes), each.covers.text) for each in file.allowances] == [
        (["T0003", "T0004"], "task A {}"),
        (["T0010"], "use A -> B"),
        (["T0001"], "use C"),
    ]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ('"""\n    a\\n\n\n      b // c\n    """', "a\\n\n\n  b // c"),
        ('"""\n\ta\n\t\tb\n"""', "a\n\tb"),
        ('"""echo "hi""""', 'echo "hi"'),
        ('""""""', ""),
        ('"""\n"""', ""),
        (r'"a\t\x41\101\u00e9\""', 'a\tAAé"'),
        (r'r"\d\"', "\\d\\"),
    ],
)
def test_text(written, value):
    assert text_of(written).value == value


@given(st.lists(st.text(" \tab", max_size=6), max_size=5))
def test_each_letter_of_a_block_is_located(lines):
    text = text_of('"""' + "\n".join(lines) + '"""')
    places = [text.locate(at, at + 1) for at, letter in enumerate(text.value) if letter in "ab"]
    assert [place.text for place in places] == [letter for letter in "".join(lines) if letter in "ab"]
    assert len({place.start for place in places}) == len(places)


def test_places_in_a_string_allow_for_escapes():
    text = text_of(r'"\u00e9\n{{ who }}"')
    assert [text.locate(*place).text for place in [(0, 1), (1, 2), (5, 8)]] == [r"\u00e9", r"\n", "who"]


def test_a_type_alone():
    assert parse_type(Source("type", "List<Int?>")).argument.optional
    with pytest.raises(ParseError, match="expected a type"):
        parse_type(Source("type", "List<"))


def test_durations():
    assert [parse_duration(text) for text in ("5ms", "1.5s", "2h", "1d")] == [0.005, 1.5, 7200, 86400]
    for text in ("5", "5 s", "-1s", "9" * 400 + "d"):
        with pytest.raises(ValueError, match="duration"):
            parse_duration(text)


def test_a_byte_order_mark_and_crlf_change_nothing():
    assert decode("a", b"\xef\xbb\xbfa\r\nb\rc").text == "a\nb\nc"


@pytest.mark.parametrize(
    ("data", "place", "named"),
    [
        (b"\xef\xbb\xbf\r\n\xc3\xa9 \xff", (2, 3), "0xFF"),
        *[("task".encode(each), (1, 1), "UTF-16") for each in ("utf-16", "utf-16-le", "utf-16-be")],
    ],
)
def test_other_encodings_are_located(data, place, named):
    with pytest.raises(ParseError, match=named) as raised:
        decode("a", data)
    found = raised.value.diagnostic
    assert (found.code.id, found.span.source.position(found.span.start)) == ("P0002", place)


@pytest.mark.parametrize("depth", [201, 5000])
@pytest.mark.parametrize(
    ("before", "opening", "middle", "closing", "after"),
    [
        ("pipeline P {", "parallel {", "use A", "}", "}"),
        ("pipeline P {", "if a {", "use A", "}", "}"),
        ("task A { return ", "[", "1", "]", "}"),
        ("task A { return ", "1 + ", "1", "", "}"),
        ("task A { return ", "!", "a", "", "}"),
        ("task A(n: ", "List<", "Int", ">", ") {}"),
    ],
)
def test_nesting_is_limited(before, opening, middle, closing, after, depth):
    parsed(before + opening * 199 + middle + closing * 199 + after)
    file = parse_file(Source("a", before + opening * depth + middle + closing * depth + after + " task B {}"))
    assert [found.code.id for found in file.diagnostics] == ["P0003"]
    assert file.declarations[-1].name.text == "B"


@pytest.mark.parametrize("filling", ["\n", "\\t"])
def test_lines_and_escapes_are_limited(filling):
    (found,) = parse_file(Source("a", f"task A {{ shell '''{filling * (MAX_TOKENS + 1)}''' }}")).diagnostics
    assert (found.code.id, found.message) == ("P0003", "this file has more than 2,000,000 lines and escapes")


def test_a_mistake_before_unedited_connections_is_found_where_it_is():
    editing, rest = FileParser(), "\n use A\n use B\n use C\n}"
    editing.parse(Source("a", "pipeline P -> Int {" + rest))
    (found,) = editing.parse(Source("a", "pipeline P -> Int" + rest)).diagnostics
    assert found.span.text == "Int"


@given(st.data())
def test_no_damage_makes_the_parser_raise(data):
    start = data.draw(st.integers(0, len(EVERYTHING)))
    inserted = data.draw(st.text(max_size=3) | st.sampled_from(['"""', "'", "{", "}", "->", " task ", "#", "\\"]))
    text = EVERYTHING[:start] + inserted + EVERYTHING[start + data.draw(st.integers(0, 30)) :]
    for found in parse_file(Source("a", text)).diagnostics:
        assert 0 <= found.span.start <= found.span.end <= len(text)
        assert found.help
