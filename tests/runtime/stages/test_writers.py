import sys
from pathlib import Path

import pytest

from pipec_runtime.stages import writers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what a process has open")


@pytest.fixture(params=["", 'prefix = ["env"]'], ids=["plain", "under a prefix"])
def run(project, request, monkeypatch):
    monkeypatch.setattr(writers, "WRITER_SECONDS", 0.5)
    project.write("pipec.toml", f"[placements.default]\n{request.param}")

    def run(script, result="(out: File)", type="File"):
        task = f'task A -> {result} {{\nshell """\n{script}\n"""\nisolated timeout 20s }}'
        return project.run(f"{task}\npipeline Main -> {type} {{ use A -> output }}")

    return run


@pytest.mark.parametrize(
    "script",
    [
        'seq 3 > >(sleep 0.7; cat > "$out")',
        'seq 3 | tee >(cat > copy; sleep 0.1; sort < copy | cat > "$out") > /dev/null',
        'exec > >(sort > "$out"); sleep 600 & seq 3',
        '{ sleep 0.2; seq 3; } | cat > "$out" & sleep 0.1',
        'seq 3 > "$out"; sleep 600 > daemon.log & echo a | sleep 600 & sleep 600 < "$out" & : > >(cat)',
        'exec 2> >(tee log >&2); seq 3 > "$out"; setsid sleep 3 > /dev/null & sleep 0.05',
    ],
)
def test_a_writer_is_waited_for_and_a_daemon_is_not(run, script):
    assert Path(run(script).outputs["value"]).read_text() == "1\n2\n3\n"


def test_a_late_printed_result_is_whole(run):
    assert run("seq 2 > >(sleep 0.2; cat)", "Text", "Text").outputs == {"value": "1\n2"}


@pytest.mark.parametrize(
    ("script", "result", "type"),
    [
        ('sleep 600 > "$out" &', "(out: File)", "File"),
        ('sleep 600 > >(cat > "$out") &', "(out: File)", "File"),
        ('mkdir -p "$out/a b"; sleep 600 > "$out/a b/c" &', "(out: Dir)", "Dir"),
        ("sleep 600 > part_1 &", '(out: List<File> = "part_*")', "List<File>"),
    ],
)
def test_a_writer_that_does_not_end_fails_the_step(run, script, result, type):
    assert "was left writing" in run(f"{script} sleep 0.1", result, type).error.message
