"""A mistake gets the same codes in a source and in a graph.

Each case is a right program with `«right|wrong»` marks. The wrong source takes each second half. The wrong graph is the
right one's, with the same replacements in its JSON, or with those that the case gives for it.
"""

import json
import re

import pytest

from checking import build, codes
from pipec_compiler.workspace import validate_graph
from pipec_grammar.source import Source
from pipec_model.graph.document import graph_bytes

MARK = re.compile(r"«(.*?)\|(.*?)»")
ONE = " pipeline Main { use A }"
TWO = " pipeline Main { use A -> B }"
SWITCH = "switch S(n: Int = 1) { case yes when n > 0 } "
EACH = "map M(xs: List<Int> = [1]) -> List<Int> { OPTION } task A(n: Int) -> Int { return n }"
EACH += " pipeline Main { use M.item -> A use A -> M.end }"
WIRED = "state total: Int = 0 task Add(a: Int, b: Int = 1) -> Int { return a + b }"
WIRED += " task Note(n: Int) { set state.total = n }"
WIRED += " pipeline Main(n: Int, word: Text, xs: List<Int>) -> Int "

CASES = [
    ("S0001", "let «limit|flow» = 1 task A -> Int { return 1 + size([«limit|flow»]) }" + ONE, ("limit", "flow")),
    ("S0003", WIRED + "{ use Add(«7017|m» + 1) return Add }"),
    ("S0004", WIRED + "{ use Add(«7017|word» + 1) return Add }"),
    (
        "S0004",
        WIRED + "{ for x in xs key «7017|[x]» { } return 1 }",
        ('"Int", "value.$": "7017"', '"List<Int>", "value.$": "[x]"'),
    ),
    ("S0004", WIRED + "{ if «n > 1|n + 1» { } return 1 }"),
    ("S0005", WIRED + "{ for x in xs concurrency «7017|0» { } return 1 }"),
    ("S0005", WIRED + "{ for x in xs { use Add(x) } return «7017|size(Add.error)» }"),
    ("T0001", WIRED + "{ let a = «7017|b» + 1 let b = a + 1 return 1 }"),
    ("T0005", WIRED + "{ for x in xs as L { } return «7017|L.size» }"),
    ("T0007", WIRED + "{ for x in xs { use Add(x) } return «size(Add)|Add» }"),
    ("T0011", WIRED + "{ use Add(7017) use input.n -> Add.«b|a» return Add }", ('"input": "b"', '"input": "a"')),
    ("T0012", WIRED + "{ if n > 1 { let a = 1 } else { let b = «7017|a» + 1 } return 1 }"),
    ("T0013", WIRED + "{ if n > 1 { use Add(n) } return Add «?? 7017|+ 7017» }"),
    (
        "T0014",
        WIRED + "{ for x in xs concurrency «1|2» { use Note(x) } return 0 }",
        ('"value.$": "1"', '"value.$": "2"'),
    ),
    ("T0014", WIRED + "{ use Note(n) let seen = «7017|state.total» return 1 }"),
    ("T0016", WIRED + "{ for x in xs { if x > 1 { use Add(x) } } return «size(Add)|Add[0]» }"),
    ("S0005", "type S = 'early' | '«late|early»' task A(s: S = 'early') {}" + ONE),
    ("S0005", "type B = File with '«.bai|/bai»' task A(b: B? = null) {}" + ONE),
    ("S0001", "task A(«first|after»: Int = 1) {}" + ONE),
    ("S0001", "task A -> («sound|error»: Int) { python 'return 1' }" + ONE),
    ("S0001", "task A(«place|PATH»: Text = '') { shell 'true' }" + ONE),
    ("S0001", "task A -> («place|PATH»: File) { shell 'true' }" + ONE),
    ("S0001", "task A(given: Text = '') -> («made|given»: File) { shell 'true' }" + ONE),
    ("S0001", "task A(«kind|class»: Int = 1) { python 'pass' }" + ONE),
    ("S0001", "switch A(n: Int = 1) { case yes when n>0 case «nope|yes» when false }" + ONE),
    ("S0001", "state «count|true»: Int = 0 task A {}" + ONE),
    ("S0001", "type R { «weight|null»: Int } task A(r: R?) {}" + ONE),
    ("S0002", "task A(n: «Float|Flaot» = 1.0) {}" + ONE),
    ("S0002", "task A {} pipeline Main(n: «List|chan»<Int>) { use A }"),
    ("S0003", "task A(n: Int = 1) -> Int { return «n + 1|m + 1» }" + ONE),
    ("S0003", "task A -> Text { template '{{ flow.«run_id|run» }}' }" + ONE),
    ("S0003", "task A { retry 1 on '«step_timeout|step_timeuot»' }" + ONE),
    ("S0003", "state n: Int = 0 task A { set state.«n|m» = 1 }" + ONE, ('"set": {"n"', '"set": {"m"')),
    ("S0003", "task B {} task A { call «B|C» }" + ONE, ('"pipeline": "B"', '"pipeline": "C"')),
    ("S0004", "task A -> Int { return «17|true» }" + ONE),
    ("S0004", "task A(n: Int = «17|true») {}" + ONE),
    ("S0004", "task A -> «Text|Int» { template 'x' }" + ONE),
    ("S0004", "switch A(n: Int = 1) { case yes when «n > 1|n + 1» }" + ONE),
    ("S0005", "task A { secret '«TOKEN|$TOKEN»' }" + ONE),
    ("S0005", "task A { secret 'ONE' secret '«TWO|ONE»' }" + ONE),
    ("S0005", "task A { timeout «7s|0s» }" + ONE, ("7.0", "0")),
    ("S0005", "task A -> chan<Int> { send 1 «idempotent|temp» }" + ONE),
    ("S0005", "task A { «idempotent|isolated» }" + ONE),
    ("S0005", "state n: Int = 0 task A { set state.n = 1 «idempotent|cache» }" + ONE),
    ("S0005", "task A -> «Int|chan<Int>» { return 1 }" + ONE),
    ("S0005", "task A -> Int { «return 1|» }" + ONE, ('"return": "1", ', "")),
    ("S0005", "task A «-> Int|» { return 1 }" + ONE, ('"result": "Int"', '"result": {}')),
    ("S0005", "task A -> (f: «Text|File» = 'a') { python 'return {}' }" + ONE),
    ("S0005", "task A { python from '«json:loads|json»' with s = '1' }" + ONE),
    ("S0005", EACH.replace("OPTION", "concurrency «17|0»")),
    ("S0004", "task A { shell 'true' needs cpus = «17|0» }" + ONE),
    ("S0004", "task A { shell 'true' needs gpus = «17|-1» }" + ONE),
    ("S0004", "task A { shell 'true' needs memory = «17000000|8» * attempt }" + ONE),
    ("S0004", "task A { shell 'true' needs «gpus|time» = 17 }" + ONE),
    ("S0003", "state n: Int = 1 task A { shell 'true' needs cpus = «17|state.n» }" + ONE),
    ("S0001", "task A { shell 'true' slots 2 needs «gpus|cpus» = 2 }" + ONE),
    ("S0005", "task B {} task A { call B needs «licence|cpus» = 2 }" + ONE),
    ("S0005", "task A { shell 'true' env pip '«six|--index-url=x»' }" + ONE),
    ("S0005", "task A { shell 'true' env container '«debian|--privileged»' }" + ONE),
    ("S0005", "task A -> Text { «shell|template» 'x' env pip 'six' }" + ONE, ("ShellStage", "JinjaStage")),
    ("S0006", "task A { stage «TemplateStage|Missing» with template = '' }" + ONE),
    ("S0006", "task A { python from 'textwrap:«dedent|dednet»' with text = '' }" + ONE),
    (
        "S0007",
        "task A { python from 'textwrap:dedent' with «text|words» = '' }" + ONE,
        ("text.$", "words.$"),
        ('"text"', '"words"'),
    ),
    ("S0007", "task A { stage GlobStage with dir = '.', «pattern|glob» = '*' }" + ONE),
    ("S0007", "task A -> «Text|Int» { stage TemplateStage with template = '' }" + ONE, ('t": "Text', 't": "Int')),
    ("S0010", "task A { python '«pass|return (»' }" + ONE),
    ("S0011", "task C {} task B { call «C|B» } task A { call B }" + ONE, ('"pipeline": "C"', '"pipeline": "B"')),
    ("S0012", "task A { python from '«json|no_such_module»:loads' with s = '1' }" + ONE),
    ("S0013", "task A(name: Text = '') { shell 'echo «$name|$nmae»' }" + ONE),
    ("T0002", "task A {} task B {} pipeline Main { use A -> «B|C» }", ('"to": "B"', '"to": "C"')),
    ("T0005", "task A {} task B {} pipeline Main { use A.«error|fault» -> B }"),
    ("T0007", "task A -> Int { return 1 } task B(n: «Json|Text») {}" + TWO),
    (
        "T0008",
        "task A -> chan<Int> { send 1 } task B(n: «chan|queue»<Int>) {}" + TWO,
        ('"type": "chan', '"type": "queue'),
    ),
    ("T0009", "task A(n: «Int?|Int») {}" + ONE),
    ("T0012", SWITCH + "task A(a: Int, b: «Int?|Int») {} pipeline Main { use S.yes -> A.a use S.otherwise -> A.b }"),
    ("T0013", SWITCH + "pipeline Main -> «Int?|Int» { use S.yes -> output }"),
    (
        "T0014",
        "state n: Int = 0 task A { set state.n = 1 } task B -> Int { return «17|state.n» }"
        " pipeline Main { use A use B }",
    ),
]


def wrong_graph(program, replacements=()):
    text = json.dumps(json.loads(graph_bytes(build(MARK.sub(r"\1", program)))))
    for right, wrong in replacements or MARK.findall(program):
        assert right in text
        text = text.replace(right, wrong)
    return validate_graph(Source("graph.json", text))[1]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1][:60])
def test_both_forms_get_the_same_codes(case):
    code, program, *replacements = case
    in_graph = [found.code.id for found in wrong_graph(program, replacements)]
    assert codes(MARK.sub(r"\2", program)) == in_graph == [code]


@pytest.mark.parametrize(
    "program",
    [
        "task A -> («place|PATH»: File) { shell 'true' }",
        "task A(given: Text = '') -> («made|given»: File) { shell 'true' }",
        "task A { secret 'ONE' secret '«TWO|ONE»' }",
        "task A { python from 'textwrap:«dedent|dednet»' with text = '' }",
        "task A { stage TemplateStage with template = '', «first|first name» = 1 }",
    ],
)
def test_what_the_first_release_let_pass_in_a_graph_only_warns(program):
    assert [found.severity for found in wrong_graph(program + ONE)] == ["warning"]
