"""Imports, files read with `from`, Python modules and allowances."""

from pathlib import Path

import pytest

import pipec
from checking import MAIN, check, codes, workspace


def places(source, files=None):
    return [(each.code.id, Path(each.span.source.name).as_posix(), each.span.text) for each in check(source, files)]


def test_a_failed_import_is_reported_once_however_its_names_are_used():
    source = """
        import Row, Load from "gone.pipe"
        task T(row: Row) { call Load }
        pipeline P { use Load.rows -> T }
    """
    assert places(source) == [("S0008", "main.pipe", '"gone.pipe"')]


def test_a_missing_name_gets_a_suggestion():
    (found,) = check('import Laod from "lib.pipe"', {"lib.pipe": "task Load {}"})
    assert (found.code.id, found.help) == ("S0008", "did you mean `Load`?")


def test_an_import_cycle_names_its_chain():
    files = {"a.pipe": 'import B from "b.pipe" task A {}', "b.pipe": 'import A from "a.pipe" task B {}'}
    (found,) = check('import A from "a.pipe"', files)
    assert found.message.endswith("a.pipe -> b.pipe -> a.pipe")


def test_a_file_reached_two_ways_is_one_module():
    files = {
        "rows.pipe": "type Row { n: Int } task Faulty(n: Whole) {}",
        "lib/make.pipe": 'import Row from "../rows.pipe" task Make -> Row { return {"n": 1} }',
    }
    source = """
        import Row from "rows.pipe"
        import Make from "lib/make.pipe"
        pipeline P -> Row { use Make -> output }
    """
    assert places(source, files) == [("S0002", "rows.pipe", "Whole")]


@pytest.mark.parametrize("spelling", ["linked/make.pipe", "link.pipe", "../vendor/lib/make.pipe"])
def test_a_file_reached_through_a_link_is_one_module_with_its_own_neighbours(project, spelling):
    project.write("vendor/rows.pipe", "type Row { n: Int }")
    project.write("vendor/lib/make.pipe", 'import Row from "../rows.pipe" task Make -> Row { python from "maker:f" }')
    project.write("vendor/lib/maker.py", "def f(): return {'n': 7}")
    imports = f'import Make from "{spelling}" import Row from "linked/make.pipe"'
    project.write("app/main.pipe", f"{imports} pipeline Main -> Row {{ use Make -> output }}")
    Path("app/linked").symlink_to("../vendor/lib")
    Path("app/link.pipe").symlink_to("../vendor/lib/make.pipe")
    assert pipec.check("app/main.pipe") == []


def test_an_undecodable_import_is_the_only_mistake():
    assert codes('import A from "lib.pipe" pipeline P { use A }', {"lib.pipe": b"\xff"}) == ["P0002"]


def test_long_chains_of_imports_and_calls_do_not_recurse():
    files = {f"{n}.pipe": f'import T as Next from "{n + 1}.pipe" task T {{ call Next }}' for n in range(1200)}
    files["1200.pipe"] = "state n: Int = 0 task T { set state.n = 1 }"
    module = workspace('import T from "0.pipe"', files).module(MAIN)
    assert [variable.name for variable in module.names["T"].writes] == ["n"]


def test_a_call_touches_the_state_of_all_that_it_calls():
    calls = "".join(f"task T{n} {{ call T{n + 1} }}\n" for n in range(1200))
    last = 'task T1200 -> Text { template "{{ state.a }}" set state.b = 1 }'
    task = workspace(f"state a: Int = 0 state b: Int = 0 {calls} {last}").module(MAIN).names["T0"]
    assert ([each.name for each in task.reads], [each.name for each in task.writes]) == (["a"], ["b"])


def test_a_mistake_in_a_template_file_is_shown_there_once():
    source = 'task A -> Text { template from "t/page.j2" } task B -> Text { template from "t/page.j2" }'
    files = {"t/page.j2": "Dear\r\n{{ reader }}"}
    assert places(source, files) == [("S0003", "t/page.j2", "reader")]
    assert workspace(source, files).module(MAIN).files == [Path("t/page.j2")]


def test_a_missing_script_is_unresolved():
    assert codes('task A { shell from "gone.sh" }') == ["S0008"]


def test_a_python_mistake_is_underlined_in_the_body():
    (found,) = check('task A {\n  python """\n    x = 1\n    y = (x,\n  """\n}')
    assert (found.code.id, found.span.line, found.span.text) == ("S0010", 4, "(")


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("def f(n, scale=2, *, loud=False): ...", []),
        ("async def f(**anything): ...", []),
        ("@wraps\ndef f(other): ...", []),
        ("from elsewhere import g as f", []),
        ("from elsewhere import *", []),
        ("f = lambda other: 1", []),
        ("def f(other): ...\nf = adapt(f)", []),
        ("def __getattr__(name): ...", []),
        ("try:\n    import fast\nexcept ImportError:\n    def f(n): ...", []),
        ("class C:\n    def f(n): ...", ["S0006"]),
        ("def f(): ...", ["S0007"]),
        ("def f(m): ...", ["S0007"]),
        ("def f(n, *, needed): ...", ["S0007"]),
        ("def f(n, /): ...", ["S0007"]),
        ("def f(n:", ["S0010"]),
    ],
)
def test_a_function_is_judged_only_where_its_text_is_certain(project, module, expected):
    project.write("jobs/work.py", f"\n{module}")
    project.write("jobs/__init__.py", "raise SystemExit")
    assert codes('task A(n: Int) { python from "jobs.work:f" }') == expected


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("math:sqrt", []),
        ("os.path:basename", []),
        ("textwrap:dedent", []),
        ("textwrap:undent", ["S0006"]),
        ("textwrap.inner:dedent", ["S0012"]),
        ("textwrap.dedent", ["S0005"]),
    ],
)
def test_modules_of_the_environment(reference, expected):
    assert codes(f'task A(text: Text) {{ python from "{reference}" }}') == expected


def test_a_module_beside_the_file_comes_first(project):
    project.write("textwrap.py", "def undent(): ...")
    assert codes('task A { python from "textwrap:undent" }') == []


def test_an_allowance_silences_only_warnings_below_it():
    source = """
        // pipec: allow S0012
        task A { python from "absent_one:f" }
        task B { python from "absent_two:f" }
        // pipec: allow S0002
        task C(n: Whole) {}
    """
    assert places(source) == [("S0012", "main.pipe", "absent_two"), ("S0002", "main.pipe", "Whole")]


def test_two_records_of_one_name_are_told_apart():
    (found,) = check(
        'import Make from "rows.pipe" type Row {} task Take(row: Row) {} pipeline Main { use Make -> Take }',
        {"rows.pipe": "type Row {} task Make -> Row { return {} }"},
    )
    assert "takes another type that is also called `Row`" in found.message
    assert "import" in found.help


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("// A comment.\rtask T(n: Whole) {}\r", [("S0002", "Whole")]),
        ("// pipec: allow T0003, T9999\ntask T {}", [("S0003", "T9999")]),
        ("task T {}\n// pipec: allow T9999", [("S0003", "T9999")]),
        ('task T { shell "true" secret "not a name" }', [("S0005", '"not a name"')]),
        ('task T { shell "true" retry 2 on "step_timout", "step_timeout", 3 }', [("S0003", "step_timout")]),
        ('task T { python "pass" retry 2 on "gaierror", "OSError", "os.error", "75" }', [("S0003", "75")]),
        ('task T(self: Text) -> Text { template "{{ self }}" }', [("S0010", "self")]),
        ('task T(self: Text) -> Text { template "{{ me }}" with me = self }', []),
    ],
)
def test_what_could_never_work_is_reported(source, expected):
    assert [(code, text) for code, _, text in places(source)] == expected
