"""Prints two times: that of the whole run, and that from its first step's start to its last one's end."""

import sys
import time
from pathlib import Path

from pipec.api.compile import compile_file
from pipec.api.run import start
from pipec.project import Project
from pipec_runtime.store import Store, runs
from pipec_runtime.store.steps import Steps

count = int(sys.argv[2])
compiled = compile_file(Path(f"{sys.argv[1]}{count}.pipe"))
project = Project.at()
options = project.options()
# The first run of a process also makes the store and imports what steps need.
start(project, compile_file(Path("chain1.pipe")), {}, options)
began = time.perf_counter()
run = start(project, compiled, {}, options)
print(time.perf_counter() - began)
assert run.outputs == {"value": count if sys.argv[1] == "chain" else count * (count + 1) // 2}, run.error
with Store(Path(".pipec")) as store:
    rows = list(Steps(store, runs.find_run(store, run.run_id).number).rows())
print(max(row.ended_at for row in rows) - min(row.started_at for row in rows))
