import io

from hypothesis import given
from hypothesis import strategies as st

from pipec.render.diagnostics import diagnostic_lines
from pipec.render.live import LiveProgress
from pipec.render.progress import LogProgress
from pipec.render.text import Paint, harmless, width
from pipec_grammar.diagnostic import Code, Label
from pipec_grammar.source import Source
from pipec_runtime.records.run import Error, Progress

PLAIN = Paint(colour=False)
MISTAKE = Code("T0002", "graph.unknown_task")


def shown(before, marked, after):
    span = Source("main.pipe", before + marked + after).span(len(before), len(before + marked))
    return list(diagnostic_lines(MISTAKE.at(span, "wrong", help="mend it"), PLAIN))


def change(id, status, error=None, passes=None):
    return Progress(id, status, None, 1, None, error, passes, None)


def test_a_diagnostic_shows_the_place_its_cause_and_help():
    source = Source("main.pipe", "task A {}" + "\n" * 9 + "task A {}")
    found = MISTAKE.at(source.span(23, 24), "twice", help="rename it", related=[Label(source.span(5, 6), "first")])
    assert list(diagnostic_lines(found, PLAIN)) == [
        "error[T0002]: twice",
        "  --> main.pipe:10:6",
        "   |",
        "10 | task A {}",
        "   |      ^",
        "  ::: main.pipe:1:6",
        "   |",
        " 1 | task A {}",
        "   |      - first",
        "   = help: rename it",
        "",
    ]


def test_tabs_wide_characters_and_accents_are_lined_up():
    assert shown("\t語 e\u0301 ", "名前", " x")[3:5] == ["1 |     語 e\u0301 名前 x", "  |          ^^^^"]


@given(st.text(), st.integers(0, 5000), st.text())
def test_the_underline_is_below_the_mistake_in_any_line(before, padding, after):
    line, underline = shown("." * padding + before.replace("@", ""), "@@", after + "." * padding)[3:5]
    assert width(line.partition("@@")[0]) == underline.index("^") and underline.count("^") == 2
    assert len(line) < 1200 and harmless(line) == line


def test_control_characters_are_shown_and_not_obeyed():
    assert harmless("a\x1b[2J\r\u202e") == r"a\x1b[2J\r\u202e"


def test_a_log_is_not_flooded_and_still_tells_of_a_late_failure():
    lines = []
    watch = LogProgress(lines.append, PLAIN)
    for number in range(5000):
        watch(change(f"Each[{number}]/Do", "completed"))
        watch(change("Each", "running", passes=number))
        watch(change(f"Step{number}", "completed"))
    watch(change("Each[5000]/Do", "failed", Error("step_failed", "full", "Each[5000]/Do", 1)))
    assert len(lines) < 500 and lines[-1] == "failed    Each[5000]/Do (full)"


def test_a_terminal_shows_what_is_running(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    with LiveProgress("Main", terminal) as watch:
        watch(change("[bold]Each", "running", passes=3))
    assert "[bold]Each" in terminal.getvalue() and "3 passes" in terminal.getvalue()


def test_a_failure_that_is_told_again_as_handled_is_logged_once():
    lines = []
    watch = LogProgress(lines.append, PLAIN)
    for _ in range(2):
        watch(change("Do", "failed", Error("step_failed", "full", "Do", 1)))
    assert lines == ["failed    Do (full)"]
