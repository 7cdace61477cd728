import html
import re
from pathlib import Path

import pytest

from pipec.render.pictures import svg

LOOP = """
    task Numbers -> List<Int> { return [5, 4, 3, 2, 1, 0] }
    map Each(numbers: List<Int>) -> List<Int> {}
    task Divide(n: Int) -> Int { return 60 / n }
    task Share(n: Int) -> Int { call Divide }
    task Total(shares: List<Int>) -> Int { return shares.sum() }
    pipeline Main { use Numbers -> Each use Each.item -> Share use Share -> Each.end use Each.done -> Total }
"""


@pytest.fixture
def report(command):
    def call(source):
        Path("main.pipe").write_text(source, encoding="utf-8")
        command("run", "main.pipe")
        ended = command("runs", "report", "-o", "report.html")
        assert (ended.status, ended.out) == (0, ""), ended.err
        return Path("report.html").read_text(encoding="utf-8")

    return call


def statuses(page):
    return dict(re.findall(r'data-node="([^"]+)" data-status="(\w+)"', page))


def rows(page):
    found = re.findall(r'<th scope="row"[^>]*>(.*?)</th>(.*?)</tr>', page, re.DOTALL)
    return {step: " ".join(html.unescape(re.sub("<.*?>", " ", rest)).split()) for step, rest in found}


def test_a_failed_run_shows_the_failure_each_pass_and_why_a_step_was_skipped(report):
    page = report(LOOP)
    assert statuses(page).items() >= {"Numbers": "completed", "Divide/Divide": "failed", "Total": "skipped"}.items()
    assert "1 failed, 5 completed" in page and "step `Each[5]/Share/Divide` failed" in page
    steps = rows(page)
    assert list(steps)[:5] == ["Numbers", "Each", "Each[0]/Share", "Each[0]/Share/Divide", "Each[1]/Share"]
    assert steps["Each[2]/Share"].endswith("in n = 3 out value = 20")
    assert steps["Total"] == "↷ skipped a step before it failed"
    assert page.partition('id="steps"')[2].count('class="track"') == len(steps) - 1 and "left out" not in page


def test_a_long_loop_is_cut_short_but_hides_neither_its_failure_nor_what_follows(report, monkeypatch):
    monkeypatch.setattr("pipec.api.report.MOST_PASSES", 2)
    page = report(LOOP)
    assert {step.partition("/")[0] for step in rows(page)} == {
        "Numbers",
        "Each",
        "Each[0]",
        "Each[1]",
        "Each[5]",
        "Total",
    }
    assert "6 steps are counted above but left out" in page and "1 failed, 5 completed" in page


def test_a_waiting_run_shows_its_question_as_text(report):
    page = report('task Ask -> Bool { ask "<i>Go?</i>" } task Next {} pipeline Main { use Ask -> Next }')
    assert statuses(page) == {"Ask": "waiting", "Next": "pending"}
    assert "asks: <i>Go?</i>" in rows(page)["Ask"] and "<i>Go" not in page


def test_values_stay_text_and_long_ones_are_cut(report):
    page = report("""task A -> Text { python "return '</script>' * 10_000" } pipeline Main { use A }""")
    assert page.count("</script>") == 1 and rows(page)["A"].endswith("…")


def test_a_run_too_large_to_draw_still_has_its_steps(report, monkeypatch):
    monkeypatch.setattr(svg, "MOST_BOXES", 2)
    page = report(LOOP)
    assert "There is no picture: cannot lay out" in page and "Total" in rows(page)


def test_an_unknown_run_is_refused(command):
    ended = command("runs", "report", "nothing")
    assert (ended.status, ended.out) == (2, "")


def test_memory_and_cpu_stand_beside_what_was_asked_for(report):
    page = report("""
        task Hold { shell 'text=$(head -c 20000000 /dev/zero | tr "\\\\0" x); sleep 0.3' needs memory = 1GB }
        pipeline Main { use Hold }
    """)
    (used,) = re.findall(r"([\d.]+) MB of 1.0 GB", rows(page)["Hold"])
    assert float(used) > 20 and re.search(r"\d+% of 1 cpu", page)
