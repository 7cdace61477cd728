"""The examples themselves run in test_docs.py."""

import pkgutil
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

from driving import ROOT
from pipec.api.explaining import explanations
from pipec_grammar.diagnostic import Code


def declared_codes():
    for package in map(import_module, ("pipec_grammar", "pipec_model", "pipec_compiler")):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            module = import_module(found.name)
            path = Path(module.__file__)
            text = path.read_text(encoding="utf-8")
            yield from (
                (code, path) for code in vars(module).values() if isinstance(code, Code) and f'"{code.name}"' in text
            )


def test_every_code_is_explained_beside_its_check():
    declared = dict(declared_codes())
    assert {Code(each.code, each.name, each.severity) for each in explanations()} == set(declared)
    assert [code.id for code, path in declared.items() if not path.with_name(f"{code.id}.md").exists()] == []


@pytest.mark.parametrize("explanation", explanations(), ids=lambda each: each.code)
def test_each_has_a_wrong_and_a_right_example(explanation):
    wrong, right = re.fullmatch(r".+\nWrong:\n\n(.+)\nRight:\n\n(.+)", explanation.details, re.DOTALL).groups()
    assert wrong.startswith(f"```pipe expect={explanation.code}\n") or f"error[{explanation.code}]" in wrong
    assert right.startswith("```pipe\n") or "no problems" in right


def test_the_page_is_current(capsys):
    runpy.run_path(str(ROOT / "scripts" / "diagnostics_page.py"))
    page = (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    assert page == capsys.readouterr().out, "run: python scripts/diagnostics_page.py > docs/diagnostics.md"


@pytest.mark.parametrize("asked", ["T0002", "t0002", "graph.unknown_task", "Graph.Unknown_Task"])
def test_by_code_or_name_in_any_case(command, asked):
    shown = command("explain", asked).out
    assert shown.startswith("T0002 graph.unknown_task (error)\n")
    assert "\n    pipeline Main { use Reprot }\n" in shown and "```" not in shown


@pytest.mark.parametrize(
    ("asked", "advice"),
    [("graph.cylce", "`graph.cycle`"), ("fan", "`graph.fan_out` or `graph.fan_in`"), ("zzz", "lists them all")],
)
def test_a_near_miss_gets_a_suggestion(command, asked, advice):
    ended = command("explain", asked)
    assert ended.status == 2 and advice in ended.err


def test_the_list(command):
    assert [line.split()[0] for line in command("explain").out.splitlines()] == [each.code for each in explanations()]
