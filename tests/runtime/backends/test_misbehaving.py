"""A step that misbehaves gets its result or a clear error, and the steps after it notice nothing."""

import os
import sys

import pytest

from driving import here
from pipec.api.history import show_run

# The body of each step, with its result or words of its error.
PYTHON = {
    "Prompts": ("return input()", "EOFError"),
    "Reads": ("import sys; return [sys.stdin.read(), *sys.stdin]", [""]),
    "Exits": ("exit(3)", "SystemExit: 3"),
    "Forks": ("import os, sys; return os.waitpid(pid, 0)[1] >> 8 if (pid := os.fork()) else sys.exit(4)", 4),
    "Closes": ("import sys; sys.stdout.close(); sys.stdin.close(); return 1", 1),
    "Detaches": ("import io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.detach()); print(2); return 2", 2),
    "Replaces": ("import io, sys; sys.stdout, sys.stderr = io.StringIO(), None; return 3", 3),
    "Moves": ("import os; os.chdir('/'); os.environ.update(PATH='/nowhere', SPOILT='yes'); return 4", 4),
    "PrintsBytes": ("import sys; sys.stdout.buffer.write(bytes([255, 0])); print(chr(0xD800)); return 5", 5),
    "GivesNan": ("return [float('nan')]", "expected a finite number"),
    "GivesSet": ("return {1}", "a Python `set`"),
    "GivesCycle": ("held = []; held.append(held); return held", "holds itself"),
    "GivesSurrogate": ("return chr(0xD800)", "lone surrogate"),
    "RaisesSurrogate": ("raise ValueError(chr(0xD800))", "ValueError: \\ud800"),
}
SHELL = {
    "Cats": ("cat; echo 1", 1),
    "Lingers": ("sleep 60 & echo 2", 2),
    "Shuts": ("echo 3; exec >&- 2>&-", 3),
    "Wanders": ("cd /; export SPOILT=yes; rmdir $PIPEC_STEP_DIR; echo 4", 4),
    "KillsAll": ("kill 0", "signal 15"),
    "Nests": ("printf '[%.0s' {1..50000}", "must be one JSON value"),
}
WITNESSES = """
    task InPython -> Json { python "import os; print('heard'); return [os.getenv('SPOILT'), os.getcwd()]" }
    task InShell -> Text { shell 'echo "${SPOILT:-}$PWD" | cat' }
"""


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("executor", ["threads", "processes", "dask"])
def test_no_step_disturbs_the_next(project, request, executor):
    where = request.getfixturevalue("cluster").options if executor == "dask" else {"executor": executor}
    tasks = [
        f'task {name} @server -> Json {{ {action} "{body}" }}'
        for action, cases in (("python", PYTHON), ("shell", SHELL))
        for name, (body, _) in cases.items()
    ]
    uses = " ".join(f"use {name}" for name in [*PYTHON, *SHELL, "InPython", "InShell"])
    source = "\n".join([*tasks, WITNESSES.replace(" ->", " @server ->"), f"pipeline Main {{ {uses} }}"])
    before = dict(os.environ)

    steps = {
        step.id: step for step in show_run(here(), project.run(source, keep_going=True, jobs=1, **where).run_id).steps
    }

    for name, (_, expected) in (PYTHON | SHELL).items():
        if isinstance(expected, str):
            assert expected in steps[name].error.message, name
        else:
            assert steps[name].result == {"value": expected}, steps[name].error
    assert steps["InPython"].result == {"value": [None, str(project.path)]}
    assert steps["InShell"].result == {"value": str(project.path)}
    assert project.lines(steps["InPython"].log) == ["heard"]
    assert dict(os.environ) == before and sys.stderr is not None
