"""A misspelt keyword, or a dropped bracket, comma or colon, gets one message at its place, with a fix that parses."""

from pathlib import Path
from random import Random

import pytest

from driving import ROOT
from pipec_grammar import syntax
from pipec_grammar.parser.parse import FileParser, parse_file
from pipec_grammar.source import Source

SOURCES = [*sorted((ROOT / "samples").rglob("*.pipe")), Path(__file__).with_name("wiring.pipe")]


def parse(text):
    return parse_file(Source("main.pipe", text))


def fixed(text, found):
    for edit in reversed(found.fix.edits):
        text = text[: edit.span.start] + edit.text + text[edit.span.end :]
    return text


def names(file):
    named = (each for each in file.declarations if not isinstance(each, syntax.Import | syntax.Trigger | syntax.Test))
    return [name.text for each in named for name in (each.names if isinstance(each, syntax.Broken) else [each.name])]


def slips(text, random):
    """Each damaged text, with the offset of the damage."""
    parser = FileParser()
    parser.parse(Source("main.pipe", text))
    for token in parser._scan.tokens:
        word, start, end = token.text, token.span.start, token.span.end
        if word in tuple("()[]{},:"):
            yield text[:start] + text[end:], start
        elif token.kind == "word" and token.type != "NAME":
            at = random.randrange(len(word) - 1)
            swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
            typo = random.choice([swapped, word[:at] + word[at + 1 :], word[:at] + word[at] + word[at:]])
            yield text[:start] + typo + text[end:], start


def outcome(text, damaged, offset):
    """What is wrong with the report of one slip, if anything."""
    file = parse(damaged)
    if not file.diagnostics:
        return "parses"
    if len(file.diagnostics) > 1:
        return "several messages"
    (found,) = file.diagnostics
    if not found.fix or parse(fixed(damaged, found)).diagnostics:
        return "no repair"
    if not set(names(parse(text))) <= set(names(file)):
        return "lost a name"
    # A bracket on a line of its own is missed at the end of the line above.
    lines = {file.source.position(at)[0] for at in (offset, len(damaged[:offset].rstrip()))}
    shown = range(found.span.line, file.source.position(found.span.end)[0] + 1)
    return "good" if lines & set(shown) else "elsewhere"


def test_nearly_every_slip_in_the_samples_is_repaired_at_its_place():
    random = Random(0)
    cases = [(text, *slip) for text in (path.read_text("utf-8") for path in SOURCES) for slip in slips(text, random)]
    outcomes = [outcome(*case) for case in random.sample(cases, 100)]
    assert outcomes.count("good") >= 0.96 * (len(outcomes) - outcomes.count("parses"))


@pytest.mark.parametrize(
    "marked",
    [
        "task Align«(»reads: File) { shell 'cat $reads' }\npipeline P { use Align }",
        "task A(xs: List«<»Int>) { return xs.map(x, x) }",
        "task A(xs: List<Int«>») {}",
        "task A(xs: Json) { return xs.map«(»x, x + 1) }",
        "task A(xs: Json) { return xs«[»0] + xs.sum() }",
        "task A(a: Int, b: Int) { return «(»a + b) * 2 }",
        "task A -> Json { return «{»'a': 1} }",
        "pipeline P {\n    for x in xs {\n        use A(x)«\n    }»\n    use B\n}\n",
        "pipeline P {\n    use A // why«\n}»\nlet n = 1\ntask B {}",
        "pipeline P {\n    use A(f(1)«)»\n    if a { use B }\n}",
        "pipeline P {\n    if a« {»\n        use B\n    }\n}",
        "pipeline P { use A(1«,» n = 2) }",
        "pipeline P { use A« ->» B }",
        "pipeline P {\n    «use »A(1)\n    use B\n}",
        "pipeline P { «let »x = 1 }",
        "pipeline P { for x« in» xs {} }",
        "type S = 'a'« |» 'b'",
        "on message 'm' run P with a = 1«,»\n    b = 2\ntask T {}",
    ],
)
def test_the_fix_puts_back_what_was_dropped(marked):
    before, _, rest = marked.partition("«")
    dropped, _, after = rest.partition("»")
    file = parse(before + after)
    (found,) = file.diagnostics
    assert fixed(before + after, found) == before + dropped + after
    assert [name for name in names(file) if name] == names(parse(before + dropped + after))


@pytest.mark.parametrize(
    ("text", "typo", "keyword"),
    [
        ("pipeline P { fi a { use A } }", "fi", "if"),
        ("pipeline P { for x ni xs { use A } }", "ni", "in"),
        ("task A { send eahc xs }", "eahc", "each"),
        ("on message 'm' run P\n    wiht a = 1", "wiht", "with"),
        ("pipeline P {\n    ues A\n    use B -> }", "ues", "use"),
    ],
)
def test_a_misspelt_keyword_is_corrected(text, typo, keyword):
    found, *others = parse(text).diagnostics
    assert (fixed(text, found), len(others)) == (text.replace(typo, keyword), text.count("->"))
