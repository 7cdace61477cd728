from random import Random

import pytest

from pipec_grammar.source import Source
from pipec_model.values.jinja.environment import ENVIRONMENT
from pipec_model.values.jinja.parse import MAX_TEMPLATE_TOKENS
from pipec_model.values.templates import check_template, compile_template
from pipec_model.values.types import BOOL, INT, JSON, TEXT, Field, ListOf, MapOf, Nullable, Record
from pipec_model.values.work import ExpressionError

ROW = Record("Row", {"id": Field(INT), "items": Field(ListOf(TEXT))})
NAMES = {"ok": BOOL, "note": Nullable(TEXT), "rows": ListOf(ROW), "by": MapOf(ROW), "j": JSON, "state": ROW}
FIRST = {"id": 1, "items": ["<é>"]}
VARIABLES = {"ok": True, "note": None, "rows": [FIRST], "by": {"a": FIRST}, "j": {"a": 1}, "state": FIRST}


DOUBLED = "{% set n = namespace(v=1) %}{% for i in range(60) %}{% set n.v = dict(a=n.v, b=n.v) %}{% endfor %}"
LONG_TEXT = "{%% set s = 'b' * 10 ** 6 %%}{%% for i in range(99999) %%}{{ %s }}{%% endfor %%}"


def check(text):
    found = []
    return check_template(text, NAMES, Source("test", text).span, found.append), found


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("{{ ok }} {{ true }} {{ note }} {{ 1.5 }}\n", "true true null 1.5\n"),
        ("{{ 'is ' ~ ok }} {{ ok | upper }} {{ [ok, note] | join(',') }}", "is true TRUE true,null"),
        ("{{ note | default('-') }} {{ note == null }}", "- true"),
        ("{{ rows[0].items }} {{ j }}", '["<é>"] {"a": 1}'),
        ("{% for k, v in rows[0].items() %}{{ k }} {% endfor %}", "id items "),
        ("{% for k, row in by | dictsort %}{{ loop.index }}{{ k }}{{ row.id }}{% endfor %}", "1a1"),
        ("{% for i in [1, 2] %}{{ i }}{{ ',' if not loop.last }}{% endfor %}", "1,2"),
        ("{{ '%s' | format(ok) }} {{ '%s' % note }} {{ '{}'.format(ok) }}", "true null true"),
        ("{{ '%(a)s' % {'a': ok} }} {{ '%(a)s' | format(a=note) }} {{ '%s' % j }}", 'true null {"a": 1}'),
        ("{{ '{0[0][id]} {a} {1.a:>{2}}'.format(rows, j, 3, a=ok) }} {{ '100%% *' % () }}", "1 true   1 100% *"),
        ("{{ {'a': ok} | urlencode }}{{ {'b': ok, 'c': note} | xmlattr }}", 'a=true b="true"'),
        ("{{ 'is x' | replace('x', ok) }} {{ 3 is odd }} {{ 1 < j.a < 1 / 0 }}", "is true true false"),
        ("a\r\nb\r{{ '\r\n' -}} \r\n c", "a\r\nb\r\r\nc"),
        ("{% set caf\xe9 = 1 %}{{\xa0cafe\u0301 }}", "1"),
        ("{% for x in [[1], 2] recursive %}{{ loop(x) if x is sequence else x }}{% endfor %}", "12"),
        ("{{ j.values is defined }}", "false"),
        ("{{ rows | map(attribute='id') }} {{ rows | sum(attribute='id') }}", "[1] 1"),
        ("{{ '%.2f' | format(2) }} {{ '{:>3}'.format(7) }} {{ 2 ** 10 }} {{ '-' * 2 }}", "2.00   7 1024 --"),
        ("{% if ok %}{% set a = 1 %}{% else %}{% set a = 2 %}{% endif %}{{ a }}", "1"),
        ("{% macro m(x) %}{{ x }}{{ late }}{% endmacro %}{% set late = 2 %}{{ m(1) }}", "12"),
        ("{% set n = namespace(v=0) %}{% for i in range(3) %}{% set n.v = n.v + i %}{% endfor %}{{ n.v }}", "3"),
    ],
)
def test_checks_and_renders(text, output):
    assert check(text)[1] == []
    assert compile_template(text)(VARIABLES) == output


def test_html_escapes_values_only():
    text = "<p>{{ state.items[0] }} {{ state.items }} {{ ['<', 1] | join('&') }} {{ '<' ~ ok }} {{ '<b>' | safe }}"
    output = "<p>&lt;é&gt; [&#34;&lt;é&gt;&#34;] &lt;&amp;1 &lt;true <b>"
    assert compile_template(text, html=True)(VARIABLES) == output


def test_a_safe_format_escapes_what_goes_into_it():
    text = "{{ ('<b>{}{}' | safe).format('<', '<i>' | safe) }} {{ '<b>%(a)s' | safe | format(a='<') }} "
    text += "{{ '<%s' % '>' }}"
    assert compile_template(text, html=True)({}) == "<b>&lt;<i> <b>&lt; &lt;&gt;"


def test_a_loop_may_use_a_large_value_at_each_pass():
    text = "{% for k in big %}{{ 1 if k in big and big != {} and [big][0].nope is undefined }}{% endfor %}"
    assert compile_template(text)({"big": {str(n): n for n in range(10_000)}}) == "1" * 10_000


@pytest.mark.parametrize(
    ("marked", "code"),
    [
        ("nope  {{- ok }}\n{{ «nope».x.y }}", "S0003"),
        ("{% for r in rows | sort(attribute='id') %}idd {{ r.«idd» }}{% endfor %}", "S0003"),
        ("{% for k, r in by.items() %}{{ r['«idd»'] }}{% endfor %}", "S0003"),
        ("{% for r in rows %}{% endfor %}{{ «r» }}", "S0003"),
        ("{{ rows | map(attribute='«idd»') }}", "S0003"),
        ("{{ rows | map('«uper»') }}", "S0003"),
        ("{{ note | «uper» }}", "S0003"),
        ("{{ note is not «evn» }}", "S0003"),
        ("a\n{% if «%}»", "S0010"),
        ("{{ ok «?» }}", "S0010"),
        ("{% «include» 'x' %}", "S0010"),
        ("{% for «loop» in rows %}{% endfor %}", "S0010"),
    ],
)
def test_reports_the_exact_place(marked, code):
    (found,) = check(marked.replace("«", "").replace("»", ""))[1]
    assert (found.code.id, found.span.start, found.span.end) == (code, marked.index("«"), marked.index("»") - 1)


@pytest.mark.parametrize(
    "inside",
    [
        "(" * 2000 + "1" + ")" * 2000,
        "1" + " + 1" * 250,
        "dict(a=1, a=2)",
        "1e999",
        "1 }}" + "{##}" * (MAX_TEMPLATE_TOKENS // 2) + "{{ 1",
    ],
    ids=lambda inside: inside[:8],
)
def test_what_would_not_compile_is_found_by_the_check(inside):
    assert [found.code.id for found in check("{{ " + inside + " }}")[1]] == ["S0010"]


def test_curly_quotes_are_named():
    (found,) = check("{{ note | default(\u201ca\u201d) }}")[1]
    assert (found.span.text, "straight quotes" in found.help) == ("\u201c", True)


def test_reads():
    text = "{% for ok in rows %}{{ ok.id + state.id }}{% endfor %}"
    assert check(text)[0] == compile_template(text).reads == {"rows", "state", "state.id"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nb\n{{ j.b }}\nc", "line 3: there is no `b`"),
        ("{{ [j.b] }}", "there is no `b`"),
        ("{{ gone }}", "gone"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ rows.append(1) }}", "may not use `append`"),
        ("{{ j.__class__ }}", "no `__class__`"),
        ("{{ 9 ** (9 ** 9) }}", "bits"),
        ("{{ 'ab' * 10 ** 12 }}", "steps of work"),
        ("{{ 'a' | center(10 ** 12) }}", "steps of work"),
        ("{{ 'a'.ljust(10 ** 12) }}", "steps of work"),
        ("{{ '%999999999999d' % 1 }}", "steps of work"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps of work"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "calls itself"),
        ("{% if %}", "does not parse"),
        ("{{ '%s' % range }}", "a function cannot be printed"),
        ("{{ '%999999999999d' is odd }}", "only a number"),
        ("{{ ('a' | safe)['ljust'](10 ** 12) }}", "no `ljust` in Text"),
        ("{{ '{:{}}'.format(1, 10 ** 12) }}", "steps of work"),
        ("{{ '%(a(b))999999999999d' % {'a(b)': 1} }}", "no value"),
        ("{{ [range(99999)] * 99999 }}", "steps of work"),
        ("{{ ('.' * 100000 ~ 'a.') | urlize }}", "steps of work"),
        ("{{ ('a' * 10 ** 7) | sort }}", "steps of work"),
        *[(DOUBLED + use, "steps of work") for use in ("{{ n.v }}", "{{ n.v == n.v }}", "{{ n.v | urlencode }}")],
        *[(LONG_TEXT % use, "steps of work") for use in ("'b' in s", "'b' is in s", "s[1:] | first")],
    ],
)
def test_failures_name_their_cause(text, message):
    with pytest.raises(ExpressionError) as raised:
        compile_template(text)(VARIABLES)
    assert message in str(raised.value)


# A template is drawn from these rules, in which each capital letter stands for a draw from its own.
RULES = {
    "B": [
        *("{{ E }}", "a\r\n{{- E -}} B", "{% for A in E %}B{% else %}B{% endfor %}", "{% set A = E %}B"),
        *("{% for x, y in E if E recursive %}{{ loop(E) }}{% endfor %}", "{% if E %}B{% elif E %}B{% endif %}"),
        *("{% macro x(y=E) %}B{% endmacro %}B", "{% call(y) E() %}B{% endcall %}", "{% filter F %}B{% endfilter %}"),
        *("{% set x | F %}B{% endset %}", "{% with A = E %}B{% endwith %}", "{% block b %}B{% endblock %}"),
        *("{% set j.a = E %}", "{% autoescape E %}B{% endautoescape %}", "{{ E", "{# B"),
    ],
    "E": [
        *("A", "A", "A", "(E | F)", "(E | F(E))", "(E | F(E, E))", "(E | F(attribute=E))", "(E is T)", "(E is T(E))"),
        *("(E).M()", "(E).M(E)", "(E).M(*E)", "(E).id", "(E)[E]", "(E)[E:]", "(E)[E:, E]", "(E O E)", "(E if E)"),
        *("[E, E]", "(E, E)", "{E: E}", "A(E)", "A(a=E, **E)", "(-E)"),
    ],
    "A": [*NAMES, "x", "y", "loop", "self", "range", "dict", "0", "2", "1.5", "10 ** 12", "'id'", "'%s {}'", "null"],
    "O": ["+", "*", "**", "%", "//", "~", "==", "<", "in", "not in", "and"],
    "F": sorted(ENVIRONMENT.filters),
    "T": sorted(filter(str.isidentifier, ENVIRONMENT.tests)),
    "M": sorted({name for kind in (str, list, dict) for name in dir(kind) if name[0] != "_"}),
}


def template(random, symbol="B", depth=0):
    choice = random.choice(RULES[symbol][: 1 if depth > 2 and symbol in "BE" else None])
    return "".join(template(random, each, depth + 1) if each in RULES else each for each in choice)


def assert_fails_only_cleanly(text, html):
    found = check(text)[1]
    assert all(0 <= each.span.start <= each.span.end <= len(text) for each in found), text
    try:
        assert " at 0x" not in compile_template(text, html)(VARIABLES), text
    except ExpressionError as error:
        assert found or "does not parse" not in error.message, text
        assert "memory" not in error.message or "steps" in error.message, text


def test_any_template_fails_only_cleanly():
    for seed in range(250):
        assert_fails_only_cleanly(template(Random(seed)), html=seed % 2 == 0)
