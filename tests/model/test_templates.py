import pytest

from pipec_grammar.source import Source
from pipec_model.values.templates import check_template, compile_template
from pipec_model.values.types import BOOL, INT, JSON, TEXT, Field, ListOf, MapOf, Nullable, Record
from pipec_model.values.work import ExpressionError

ROW = Record("Row", {"id": Field(INT), "items": Field(ListOf(TEXT))})
NAMES = {"ok": BOOL, "note": Nullable(TEXT), "rows": ListOf(ROW), "by": MapOf(ROW), "j": JSON, "state": ROW}
FIRST = {"id": 1, "items": ["<é>"]}
VARIABLES = {"ok": True, "note": None, "rows": [FIRST], "by": {"a": FIRST}, "j": {"a": 1}, "state": FIRST}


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


def test_refuses_deep_nesting():
    assert [found.code.id for found in check("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}")[1]] == ["S0010"]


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
    ],
)
def test_failures_name_their_cause(text, message):
    with pytest.raises(ExpressionError) as raised:
        compile_template(text)(VARIABLES)
    assert message in str(raised.value)
