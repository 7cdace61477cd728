"""Programs that release 0.1.0 let pass, though they fail when run or do not do what was meant."""

import pytest

from checking import build, check, validated

MODULE = """
import dataclasses
import pathlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Optional, TypedDict
from elsewhere import Frame, float

raise SystemExit("imported")

@dataclasses.dataclass
class Point:
    x: int
class Row(TypedDict):
    x: int
class QuotaExceeded(Exception): ...
"""


def marked(source):
    found = check(source)
    assert {each.severity for each in found} <= {"warning"}
    return [(each.code.id, each.span.text) for each in found]


@pytest.mark.parametrize(
    ("type", "fitting", "unfit"),
    [
        ("Int", "int; int | str; Any; Frame; float; Literal[1]", "str; bool; 'list[int]'; Point; Literal['a']"),
        ("Text", "str; Iterable[str]; Optional[str]", "int; Path; list[str]"),
        ("File", "Path; pathlib.Path; str | Path", "str; int"),
        ("Int?", "int | None; Optional[int]; int = None", "int; str | None"),
        ("List<File>", "list; list[Path]; Iterable[Path]", "Path; list[int]; dict"),
        ("Map<Int>", "dict; dict[str, int]", "dict[str, str]; list"),
        ("R", "dict; Row", "Point; int"),
        ("chan<Int>", "Iterator[int]; Iterable[int]", "list[int]; Iterator[str]"),
        ("Json", "int; dict; Point", ""),
    ],
)
def test_a_parameter_is_compared_with_its_annotation(project, type, fitting, unfit):
    for annotation in filter(None, f"{fitting}; {unfit}".split("; ")):
        project.write("work.py", f"{MODULE}def go(a: {annotation}): ...")
        found = marked(f'type R {{ x: Int }} task T(a: {type}) {{ python from "work:go" }}')
        assert found == [("S0016", "a")] * (annotation in unfit.split("; ")), annotation


@pytest.mark.parametrize(
    ("result", "fitting", "unfit"),
    [
        ("Int", "int; int | None; Frame", "str; None; list[int]; dict"),
        ("Float", "int", "str"),
        ("File", "Path; str", "int; None"),
        ("Text?", "None; str", "int"),
        ("List<Int>", "list[int]; Iterator[int]; tuple[int, ...]", "int; list[str]"),
        ("chan<Text>", "Iterator[str]; list[str]", "Iterator[int]"),
        ("R", "dict; Row; Point", "int"),
        ("(x: Int, y: Int?)", "dict[str, int]; Point; Frame", "int; None"),
        ("(value: Int)", "int", "str"),
    ],
)
def test_a_result_is_compared_with_its_annotation(project, result, fitting, unfit):
    for annotation in f"{fitting}; {unfit}".split("; "):
        project.write("work.py", f"{MODULE}def go() -> {annotation}: ...")
        found = marked(f'type R {{ x: Int }} task T -> {result} {{ python from "work:go" }}')
        assert [code for code, _ in found] == ["S0016"] * (annotation in unfit.split("; ")), annotation


def test_a_result_that_return_reshapes_is_not_compared(project):
    project.write("work.py", "def go() -> str: ...")
    assert marked('task T -> Int { python from "work:go" return size(output) }') == []


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("ValeuError", "ValueError"),
        ("OSErorr", "OSError"),
        ("TimeOutError", "TimeoutError"),
        ("requests.ConectionError", "requests.ConnectionError"),
        ("QuotaExceded", "QuotaExceeded"),
        ("IOError", "OSError"),
        ("StepTimeout", "step_timeout"),
        *(
            (name, None)
            for name in ("OSError", "QuotaExceeded", "ConnectError", "APIConnectionError", "SSLError", "HttpError")
        ),
    ],
)
def test_a_misspelt_exception(project, name, meant):
    project.write("work.py", f"{MODULE}def go(): ...")
    found = check(f'task T {{ python from "work:go" retry 1 on "{name}" }}')
    assert [(each.code.id, each.fix.edits[0].text) for each in found] == [("S0018", meant)] * bool(meant)


URL = '"s3://bucket/a.csv"'
TASKS = """
task Work { shell "true" }
task Tidy(n: Int? = null) { shell "true" always }
task Ask -> Bool { ask "Go?" }
task Read(f: File) { shell 'cat "$f"' }
"""
FILL = "task T(name: Text) -> Text { stage TemplateStage with"


@pytest.mark.parametrize(
    ("source", "code", "place"),
    [
        (f'{FILL} template = "Dear {{nmae}}", name }}', "S0007", "nmae"),
        (f'let letter = "{{name}}" {FILL} template = letter }}', "S0007", "letter"),
        (f'{FILL} template = "{{name}} {{}} {{ x }}", name }}', None, None),
        (f"task T(f: File = {URL}) {{}}", "S0017", URL),
        (f"let a = [{URL}] pipeline P(f: List<Dir>? = a) {{}}", "S0017", "a"),
        (f"type R {{ f: File = {URL} }}", "S0017", URL),
        (f"state f: File = {URL}", "S0017", URL),
        (f"pipeline P {{ use Read({URL}) }}", "S0017", URL),
        (f"task T {{ call Read with f = {URL} }}", "S0017", URL),
        (f'task T(url: Text = {URL}, f: File = "a/b:c") {{}}', None, None),
        ("switch S(n: Int) { case a when true case b when n > 1 }", "S0019", "b"),
        ("switch S(n: Int) { case a when n>1 case b when n > 1 }", "S0019", "b"),
        ("switch S(n: Int) { case a when n > 1 case b when true }", None, None),
        ("pipeline P(n: Int) { if n > 1 {} else if n > 1 { use Work } }", "S0019", "n > 1"),
        ("pipeline P { if true {} else { use Work } }", "S0019", "use Work"),
        ("pipeline P { if true { use Work } }", None, None),
        ("pipeline P { use Ask -> Work }", "T0017", "Ask"),
        ('task Pick { ask "Which?" choices [1, 2] } pipeline P { use Pick }', "T0017", "Pick"),
        ("pipeline P { use Ask if Ask { use Work } }", None, None),
        ("pipeline P -> Bool { use Ask -> output }", None, None),
        ('task Pause { ask "Ready?" } pipeline P { use Pause -> Work }', None, None),
        ('state s: Bool = true task K -> Bool { ask "?" set state.s = output } pipeline P { use K }', None, None),
        ("pipeline P { use Work use Tidy }", "T0018", "Tidy"),
        ("pipeline P(n: Int) { for x in [1] { use Work use Tidy(n) } }", "T0018", "Tidy"),
        ("pipeline P { use Work -> Tidy.after }", None, None),
        ("pipeline P { use Tidy }", None, None),
    ],
)
def test_a_warning_marks_its_place(source, code, place):
    assert marked(TASKS + source) == [(code, place)] * bool(code)


def test_a_graph_gets_the_same_warnings(project):
    project.write("work.py", "def go(n: str): ...")
    source = f"""{TASKS}
        task Go(n: Int = 1) {{ python from "work:go" retry 1 on "OSErorr" }}
        task Fill -> Text {{ stage TemplateStage with template = "{{x}}" }}
        switch S(n: Int = 1) {{ case a when true case b when true }}
        pipeline Main(f: File = {URL}) {{ use Go use Fill use S use Tidy }}"""
    codes = sorted(each.code.id for each in validated(build(source))[1])
    assert codes == sorted(code for code, _ in marked(source)) == ["S0007", "S0016", "S0017", "S0018", "S0019", "T0018"]
