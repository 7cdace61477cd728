import pytest

import pipec

LIBRARY = """
task Inner(n: Int) -> Int { shell "echo 1" }
pipeline Sub(n: Int) -> Int { use input -> Inner use Inner -> output }
"""
SOURCE = """
import Sub from "library.pipe"
state count: Int = 0
task Make(n: Int) -> List<Int> { shell "echo 1" return [int(output)] }
map Each(items: List<Int>) -> List<Int> {}
task Outer(n: Int) -> Int { call Sub }
task Unused {}
pipeline Main(n: Int = 1) -> List<Int> {
    use input -> Make use Make -> Each use Each.item -> Outer use Outer -> Each.end use Each.done -> output
}
"""


def found(project, tests, library=LIBRARY):
    project.write("library.pipe", library)
    project.write("main.pipe", SOURCE + tests)
    return [each.code for each in pipec.check("main.pipe")]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("run Main with n = 2 given state.count = 1 expect output == [1] && state.count == 1", None),
        ('run Main mock Make returns string(n) mock Inner returns n expect error.code == ""', None),
        ('run Main expect steps["Each[10]/Outer/Inner"].attempts == 1 && steps["Each/Outer"].handled', None),
        ("run Sub with n = 1", None),
        ("run Mian", "S0003"),
        ("run Make", "S0007"),
        ("run Sub", "S0007"),
        ("run Main with m = 1", "S0007"),
        ('run Main with n = "1"', "S0004"),
        ("run Main with n = state.count", "S0003"),
        ("run Main given state.cuont = 1", "S0003"),
        ("run Sub with n = 1 given state.count = 1", "S0003"),
        ('run Main given flow.name = "x"', "S0009"),
        ("run Main given state.count = true", "S0004"),
        ("run Main given state.count = 1 given state.count = 2", "S0001"),
        ("run Main mock Unused returns 1", "S0003"),
        ("run Main mock Each returns [1]", "S0003"),
        ("run Main mock Make returns [1]", "S0004"),
        ('run Main mock Outer returns "1"', "S0004"),
        ("run Main mock Outer returns m", "S0003"),
        ('run Main mock Outer returns 1 mock Outer fails "no"', "S0001"),
        ("run Main expect output", "S0004"),
        ('run Main expect output == "1"', "S0004"),
        ('run Main expect steps["Make"].tries == 1', "S0003"),
        ('run Main expect steps["Make"].attempts == "1"', "S0004"),
        *[
            (f'run Main expect steps["{step}"].handled', "S0003")
            for step in ("", "Mkae", "Outer", "Make[0]", "Make/Inner", "Each[0]", "Each[0]/Make", "Each[0]/Outer/Sub")
        ],
        ('run Main mock Outer returns 1 expect steps["Each[0]/Outer/Inner"].handled', "S0003"),
        ('run Main } test "t" { run Main', "S0001"),
    ],
)
def test_one_mistake_gives_one_diagnostic(project, body, code):
    assert found(project, f'test "t" {{ {body} }}') == ([code] if code else [])


def test_a_name_that_two_other_files_use_needs_an_import(project):
    project.write("other.pipe", LIBRARY)
    tests = """
        import Sub as Second from "other.pipe"
        task Again { call Second with n = 1 }
        task First { call Sub with n = 1 }
        pipeline Both { use First use Again }
        test "t" { run Both mock Inner returns 1 }
    """
    assert found(project, tests) == ["S0003"]
    assert found(project, tests + 'import Inner from "other.pipe"') == []
