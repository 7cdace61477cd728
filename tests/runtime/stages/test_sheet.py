"""`stage SheetStage`."""

import pytest

import pipec

SOURCE = """
    type Scan { page: File, turned: Bool = false }
    task Read(sheet: File) -> RESULT { stage SheetStage with sheet }
    pipeline Main(sheet: File) -> List<Scan> { use input -> Read use Read -> output }
"""


@pytest.mark.parametrize("result", ["List<Scan>", "(scans: List<Scan>)"])
def test_it_reads_the_declared_result(project, result):
    page = project.write("data/a.png", "")
    run = project.run(SOURCE.replace("RESULT", result), {"sheet": project.write("data/scans.txt", "Page\na.png")})
    assert run.outputs == {"value": [{"page": str(page), "turned": False}]}


def test_bad_cells_fail_the_step_and_a_doubtful_column_is_logged(project):
    project.write("main.pipe", SOURCE.replace("RESULT", "List<Scan>"))
    error = project.run(inputs={"sheet": project.write("s.csv", "page,turned\nnone.png,maybe")}).error
    assert (
        (error.step, error.code) == ("Read", "step_failed") and "none.png" in error.message and "maybe" in error.message
    )
    project.run(inputs={"sheet": project.write("s.csv", "page,turn\ns.csv,yes")})
    assert "the column `turn` is ignored" in project.command("runs", "logs").stdout


@pytest.mark.parametrize("result", ["List<Text>", "Json", "(a: List<Scan>, b: Int)"])
def test_another_result_does_not_check(project, result):
    source = f"type Scan {{ page: File }} task Read(sheet: File) -> {result} {{ stage SheetStage with sheet }}"
    assert [each.code for each in pipec.check(project.write("main.pipe", source))] == ["S0007"]
