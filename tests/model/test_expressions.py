from contextlib import suppress
from random import Random

import pytest

from pipec_grammar.parser.parse import parse_expression
from pipec_grammar.source import Source
from pipec_model.graph.nodes import Port
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.cel.check import check_expression
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression, values_read
from pipec_model.values.cel.functions import FUNCTIONS, MACROS
from pipec_model.values.data import kind_of
from pipec_model.values.types import BOOL, FLOAT, INT, TEXT

TYPES = GraphTypes(
    {
        "Sale": {"id": Port(type="Int"), "total": Port(type="Float"), "note": Port(type="Text?")},
        "Status": ["tumour", "normal"],
        "Bam": "File with '.bai'",
    }
)
SCOPE = {
    "n": ("Int", 3),
    "x": ("Float", 2.5),
    "c": ("Bool", True),
    "s": ("Text", "a,b"),
    "maybe": ("Int?", None),
    "j": ("Json", {"ratio": 0.5}),
    "file": ("File", "/a.csv"),
    "none": ("List<Float>", []),
    "gaps": ("List<Int?>", [1, None]),
    "feed": ("chan<Int>", [1, 2]),
    "sale": ("Sale", {"id": 1, "total": 12.0, "note": None}),
    "sales": ("List<Sale>", []),
    "status": ("Status", "normal"),
    "bam": ("Bam", "/d/.s1.sorted.bam"),
    "row": ('{"id": Int, "total": Int, "at": Time}', {"id": 1, "total": 2, "at": "2026-03-01T00:00:00Z"}),
    "t": ("Time", "2026-03-01T00:00:00.5Z"),
    "waits": ("List<Duration>", ["10s", "9s"]),
    "state": ("Sale", {"id": 1, "total": 12.0, "note": None}),
}
VARIABLES = {name: value for name, (_, value) in SCOPE.items()}


def check(text, expected=None):
    found = []
    names = {name: TYPES.resolve(type) for name, (type, _) in SCOPE.items()}
    tree = parse_expression(Source("test", text))
    return check_expression(tree, names, expected and TYPES.resolve(expected), found.append), found


def evaluate(text):
    return compile_expression(text)(VARIABLES)


@pytest.mark.parametrize(
    ("text", "expected", "value"),
    [
        ("-7 / 2 + -7 % 2", "Int", -4),
        ("2 * x + 1", "Float", 6.0),
        ("dyn(n) * 1.5 + x / dyn(5)", "Float", 5.0),
        ("{'id': 1, 'total': 2, 'totals': [3], 'shop': s}", "Sale", {"id": 1, "total": 2.0}),
        ("1", "Float?", 1.0),
        ("c ? 0 : x", None, 0.0),
        ("(c ? 1 : 2) * x", None, 2.5),
        ("[1, 2.5]", None, [1.0, 2.5]),
        ("[1, 2.5]", "Json", [1, 2.5]),
        ("{'count': 1, 'mean': 2.5}", "Json", {"count": 1, "mean": 2.5}),
        ("{'count': 1, 'mean': 2.5}", None, {"count": 1, "mean": 2.5}),
        ("{'a': 1, 'b': 2.5}['a'] * x", None, 2.5),
        ("none + [1]", None, [1.0]),
        ("j.ratio * 2", "Float", 1.0),
        ("none.sum() + 1", "Float", 1.0),
        ("feed.sum()", "Int", 3),
        ("n < x || n == 3.0", "Bool", True),
        ("maybe != null ? maybe : 0", "Int", 0),
        ("maybe == null || !c ? 0 : maybe", "Int", 0),
        ("c && sale.note != null ? sale.note : ''", "Text", ""),
        ("has(sale.note) ? sale.note : 'none'", "Text", "none"),
        ("gaps.filter(g, g != null)", "List<Int>", [1]),
        ("gaps.map(g, g != null, g)", "List<Int>", [1]),
        ("c ? null : 1", "Int?", None),
        ("c ? 1 : 'a'", "Json", 1),
        ("c ? [] : feed", "List<Int>", []),
        ("{'id': n, 'total': 2}", "Sale", {"id": 3, "total": 2.0}),
        ("sales + [{'id': 1, 'total': 2}]", None, [{"id": 1, "total": 2.0}]),
        ("[1].map(i, {'id': i, 'total': 0})", "List<Sale>", [{"id": 1, "total": 0.0}]),
        ("file + '.bak'", "File", "/a.csv.bak"),
        ("[file].sort()", "List<File>", ["/a.csv"]),
        ("[1, true, 1.0, [1], [true]].distinct()", "Json", [1, True, [1], [True]]),
        ("dyn(true) in [1] || dyn(true) in {1: 2} || dyn([1]) == [true]", "Bool", False),
        ("s.split(',').reverse().join('-').upperAscii()", "Text", "B-A"),
        ("'aébc'.split('', 3)", "List<Text>", ["a", "é", "bc"]),
        ("'%s: %d at %.2f%%'.format([c, 2, x])", "Text", "true: 2 at 2.50%"),
        ("'%d %f %e'.format([1, 0.5, x / 0.0])", "Text", "1 0.500000 Infinity"),
        ("string(x) + string(c) + string(int('-07'))", "Text", "2.5true-7"),
        ("[[2], [1]].flatten().sort().slice(0, 1)", "List<Int>", [1]),
        ("s.matches('^a.b$')", "Bool", True),
        ("maybe ?? 0", "Int", 0),
        ("(c ? null : x) ?? 2", "Float", 2.0),
        ("[0 ?? 1, null ?? maybe ?? n + 1]", "List<Int>", [0, 4]),
        ("1.5kB + 1KiB", "Int", 2524),
        (
            "dyn(9223372036854775807) < 9223372036854775808.0 || !(dyn(9007199254740993) in [9007199254740992.0])",
            "Bool",
            False,
        ),
        ("['b1', 'a1', 'b2'].groupBy(e, e.charAt(0)).map(g, g.key + g.items[0])", "List<Text>", ["bb1", "aa1"]),
        ("[1, true, 1.0, null].groupBy(e, e).map(g, size(g.items))", "List<Int>", [2, 1, 1]),
        ("['bb', 'c', 'aa', 'a'].sortBy(e, size(e))", "List<Text>", ["c", "a", "bb", "aa"]),
        ("['bb', 'c', 'aa', 'a'].minBy(e, size(e)) + ['bb', 'c', 'aa'].maxBy(e, size(e))", "Text", "cbb"),
        ("[bam.name(), bam.stem(), bam.parent(), file.stem()]", "List<Text>", [".s1.sorted.bam", ".s1", "/d", "a"]),
        ("bam", "File", "/d/.s1.sorted.bam"),
        ("status in ['normal'] ? 'tumour' : status", "Status", "tumour"),
        ("[c ? 'tumour' : status, 'normal'].map(v, v)[0]", "Status", "tumour"),
        ("{'k': (c ? null : status) ?? 'tumour'}.k", "Status", "tumour"),
        ("((c ? null : status) ?? 'unknown') == 'other'", "Bool", False),
        ("status + s", "Text", "normala,b"),
        ("[[1].map(i, {'id': i, 'total': x})].flatten().filter(e, e.id > 0)", "List<Sale>", [{"id": 1, "total": 2.5}]),
        ("[row].map(e, e)[0].at < t", "Bool", True),
        ("t + waits[0] - waits[1] * 2", "Time", "2026-02-28T23:59:52.5Z"),
        ("[waits.max(), waits.sort()[0], waits.minBy(e, e), '1m']", "List<Duration>", ["10s", "9s", "9s", "60s"]),
        ("waits == [10s, 9s] && 9s in waits && t != row.at", "Bool", True),
        ("[{'a': waits[0], 'b': waits[1], 'n': 1}].all(e, e.a > e.b)", "Bool", True),
        ("lists.range(1000000).map(i, i * 2).size()", "Int", 1_000_000),
    ],
)
def test_checks_and_evaluates(text, expected, value):
    checked, found = check(text, expected)
    assert found == []
    assert repr(evaluate(checked.text)) == repr(value)


@pytest.mark.parametrize(
    ("text", "expected", "code", "place", "help"),
    [
        ("sael.total * 2 + 1", "Text", "S0003", "sael", "`sale`"),
        ("sales.map(e, e.totl).sum()", "Float", "S0003", "totl", "`total`"),
        ("sales.fliter(e, e.id > 1)", None, "S0003", "fliter", "`filter`"),
        ("len(s)", None, "S0003", "len", "`size`"),
        ("sum(none)", None, "S0003", "sum", ".sum()"),
        ("True", None, "S0003", "True", "`true`"),
        ("n * x", None, "S0004", "n * x", "double"),
        ("s + n", None, "S0004", "s + n", "string"),
        ("n == c", None, "S0004", "n == c", "never equal"),
        ("n", "Float", "S0004", "n", "double(n)"),
        ("n && c", None, "S0004", "n", "compare"),
        ("maybe", "Int", "S0004", "maybe", "!= null"),
        ("maybe != null || c ? maybe : 0", "Int", "S0004", "maybe", "!= null"),
        ("maybe != null ? gaps.map(maybe, maybe) : []", "List<Int>", "S0004", "maybe", "!= null"),
        ("c ? 1 : 'a'", None, "S0004", "c ? 1 : 'a'", "same type"),
        ("[1, 'a']", "List<Int>", "S0004", "'a'", "int("),
        ("file", "Dir", "S0004", "file", "`Dir`"),
        ("{'id': 1}", "Sale", "S0004", "{'id': 1}", '"total"'),
        ("{'id': 1, 'totl': 2}", "Sale", "S0003", "'totl'", "`total`"),
        ("{'id': 1, 'total': 2, 'notes': s}", "Sale", "S0003", "'notes'", "`note`"),
        ("{'id': 1, 'total': 2, 'shop': sael}", "Sale", "S0003", "sael", "`sale`"),
        ("{id: 1}", "Sale", "S0004", "id", "quotes"),
        ("file.name", None, "S0003", "name", "`.name()`"),
        ("basename(file)", None, "S0003", "basename", ".name()"),
        ("file / 'a'", None, "S0004", "file / 'a'", "`+`"),
        ("frobnicate(s)", None, "S0003", "frobnicate", "`upperAscii`"),
        ("maybe ?? 'a'", None, "S0004", "maybe ?? 'a'", "same type"),
        ("maybe ?? maybe", "Int", "S0004", "maybe ?? maybe", "may be null"),
        ("status == 'tumor'", None, "S0004", "'tumor'", '`"tumour"`'),
        ("((c ? null : status) ?? 'normal') == 'tumor'", None, "S0004", "'tumor'", '`"tumour"`'),
        ("sales.total", None, "S0003", "total", "`.map(each, each.total)`"),
        ("status in ['normal', 'x']", None, "S0004", "'x'", "`tumour` and `normal`"),
        ("'Normal'", "Status?", "S0004", "'Normal'", '`"normal"`'),
        ("file", "Bam", "S0004", "file", "`.bai`"),
        ("size(file)", "Int", "S0014", "size(file)", "`.bytes()`"),
        ("s.bytes()", None, "S0004", "s.bytes()", "`File`"),
        ("row.totl", None, "S0003", "totl", "`total`"),
        ("row.id + s", None, "S0004", "row.id + s", "string"),
        (
            "[[{'id': s, 'total': x}]].flatten()",
            "List<Sale>",
            "S0004",
            "[[{'id': s, 'total': x}]].flatten()",
            "its `id`",
        ),
        ("[{'id': n, 'name': s}].map(e, e.id * 1.5)", "List<Float>", "S0015", "e.id * 1.5", "double"),
        ("sales.sortBy(e, e)", None, "S0004", "e", "order by"),
        ("t > '2026-01-01'", None, "S0004", "t > '2026-01-01'", "timestamp("),
        ("'soon'", "Time", "S0004", "'soon'", "2026-03-01"),
        ("2.GB", None, "S0003", "GB", "`2GB`"),
        ("90", "Duration", "S0004", "90", "unit"),
        ("t.format('YYYY')", None, "S0010", "'YYYY'", "%Y"),
        ("t.getHours('Oslo')", None, "S0010", "'Oslo'", "Europe/Oslo"),
        ("s.matches('(')", None, "S0010", "'('", "RE2"),
    ],
)
def test_one_mistake_gives_one_diagnostic(text, expected, code, place, help, capfd):
    (found,) = check(text, expected)[1]
    assert (found.code.id, found.span.text) == (code, place)
    assert help in found.help
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nope + 1", "`nope` has no value"),
        ("j.rate", "`j` has no field `rate`; it has `ratio`"),
        ("maybe + 1", "`maybe` is null"),
        ("sale.note.size", "`sale.note` is null"),
        ("feed[-1]", "no index -1"),
        ("{1: 2}[true]", "no key Bool true"),
        ("none.max()", "empty list"),
        ("[1, true].sum()", "needs numbers"),
        ("int('1_0')", "not a 64-bit whole number"),
        ("n * x", "does not apply to Int and Float"),
        ("1 +", "does not parse"),
        ("lists.range(1000000000000) == [] || true", "steps of work"),
        ("lists.range(100000).map(a, lists.range(1000000)).size()", "steps of work"),
        ("['ab']" + ".map(t, t.replace('', t))" * 8, "steps of work"),
        ("[1]" + ".map(a, [a, a])" * 60 + ".distinct()", "steps of work"),
        ("['ab']" + ".map(t, t + t)" * 20 + ".all(t, lists.range(99999).all(i, t <= t))", "steps of work"),
    ],
)
def test_errors_name_their_cause(text, message):
    with pytest.raises(ExpressionError) as raised:
        evaluate(text)
    assert message in str(raised.value)


def test_json_text_beside_a_float_is_no_number():
    with pytest.raises(ExpressionError, match="does not apply to Text"):
        evaluate(check("dyn('2') * x")[0].text)


def test_a_map_literal_that_version_0_1_accepted_keeps_its_text():
    checked, found = check("[{'name': s, 'total': x}].map(e, e.total * 2)")
    assert (checked.text, str(checked.type), found) == (
        '[{"name": s, "total": x}].map(e, e.total * 2)',
        "List<Float>",
        [],
    )


def test_bytes_measures_a_file_or_a_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "a").write_text("12345")
    (tmp_path / "inner" / "b").write_text("12")
    measure = compile_expression("paths.map(p, p.bytes())")
    assert measure({"paths": [str(tmp_path / "a"), str(tmp_path)]}) == [5, 7]
    with pytest.raises(ExpressionError, match="No such file"):
        measure({"paths": [str(tmp_path / "gone")]})


@pytest.mark.parametrize("items", ["1, -2.5e3, ", "7, ", '"normal", ', '"1m", ', '0, "é", '])
@pytest.mark.parametrize("expected", [None, "Json", "List<Float>", "List<Text?>", "List<Status>", "List<Duration>"])
def test_a_long_list_means_what_a_short_one_does(items, expected):
    (short, mistakes), (long, long_mistakes) = (check(f"[{items * count}]", expected) for count in (1, 1000))
    assert (long.type, bool(long_mistakes)) == (short.type, bool(mistakes))
    if not mistakes:
        assert long.text == f"[{', '.join([short.text[1:-1]] * 1000)}]"
        assert repr(evaluate(long.text)) == repr(evaluate(short.text) * 1000)


def test_reads():
    text = "feed.exists(n, n > state.id) && sale.total > 1"
    assert check(text)[0].reads == compile_expression(text).reads == {"feed", "state", "state.id", "sale"}
    assert compile_expression("size(state)").reads == {"state", "state.*"}
    assert values_read(compile_expression("sale.total > j.no.such + gone"), VARIABLES) == {
        "sale.total": 12.0,
        "j": {"ratio": 0.5},
    }


def test_the_deepest_expressions_are_handled():
    for text in ["+".join(["n"] * 190), "[" * 190 + "]" * 190, "c ? 1 : " * 190 + "2"]:
        checked, found = check(text, "Json")
        assert found == []
        assert evaluate(checked.text) is not None


def test_a_type_cannot_grow_without_bound():
    deeper = ".map(a, " + "[" * 150 + "a" + "]" * 150 + ")"
    assert {found.code.id for found in check(f"feed{deeper * 4}")[1]} == {"P0003"}
    assert len(str(check("feed" + ".map(a, {'l': a, 'r': a, 'n': 1})" * 60)[0].type)) < 20_000


ATOMS = [
    *SCOPE,
    "e",
    "1",
    "-1",
    "0",
    "0.0",
    "1e308",
    "9223372036854775807",
    "null",
    "'a'",
    "''",
    "'%s%d'",
    "[]",
    "{}",
    "90s",
]
FORMS = [
    "(c ? {} : {})",
    "({} ? 1 : 2)",
    "({} || {})",
    "({} ?? {})",
    "({} && {})",
    "[{}, {}]",
    "{{{}: {}}}",
    "{{'id': {}, 'total': {}}}",
]
FORMS += ["({}).id", "has(({}).note)", "({}).map(e, {}, {})", *(f"({{}}).{macro}(e, {{}})" for macro in MACROS)]
for name, signatures in FUNCTIONS.items():
    for count in sorted({len(each.parameters) for each in signatures}):
        if name[0] == ".":
            FORMS.append(f"({{}}){name}({', '.join(['{}'] * (count - 1))})")
        elif name == "[]":
            FORMS.append("({})[{}]")
        else:
            is_operator = count == 2 and name != "matches"
            FORMS.append(f"({{}} {name} {{}})" if is_operator else f"{name}({', '.join(['{}'] * count)})")


def expression(random, depth=2):
    """Any function or form on any operands. Those that check are preferred, so that the larger ones often do."""
    for _ in range(5):
        form = random.choice(FORMS if depth and random.random() < 0.8 else ["{}"])
        parts = (
            random.choice(ATOMS) if form == "{}" else expression(random, depth - 1) for _ in range(form.count("{}"))
        )
        text = form.format(*parts)
        if not check(text)[1]:
            break
    return text


def assert_sound(text):
    """What checks keeps its type as checked text, and gives a value of that type or a clean error."""
    checked, found = check(text)
    if not found:
        again, found = check(checked.text)
        assert (found, again.type) == ([], checked.type), text
    with suppress(ExpressionError):
        value = evaluate(checked.text)
        if value is not None and checked.type in (INT, FLOAT, BOOL, TEXT):
            assert kind_of(value) == str(checked.type), text


def test_any_expression_is_sound():
    for seed in range(80):
        assert_sound(expression(Random(seed)))
