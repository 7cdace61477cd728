"""What the Slurm backend adds to short jobs, and what it costs while many wait. It starts a Slurm on loopback."""

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.measure import PIPEC, Ratio, side_by_side
from tests.slurm import local_slurm, missing_programs, wait_for

_SHORT_JOBS, _QUEUED_JOBS, _WATCHED_SECONDS = 200, 1000, 60
_SOURCE = """
task Step { shell "true" }
pipeline Main(count: Int) { parallel for n in lists.range(count) { use Step } }
"""
_BARE_LOOP = f"""
for n in $(seq {_SHORT_JOBS}); do sbatch --quiet --output=bare-%j.log --wrap=true; done
while [[ $(squeue --noheader) ]]; do sleep 0.2; done
"""


def compare(scratch: Path) -> Iterator[Ratio]:
    if missing := missing_programs():
        raise SystemExit(f"the comparison `slurm` needs {', '.join(missing)}")
    (scratch / "main.pipe").write_text(_SOURCE, encoding="utf-8")
    with local_slurm() as slurm, patch.dict(os.environ, SLURM_CONF=str(slurm.conf)):
        times = side_by_side(_run(_SHORT_JOBS, "main"), ["bash", "-ec", _BARE_LOOP], rounds=3)
        yield Ratio(f"{_SHORT_JOBS} short Slurm jobs", "A loop of `sbatch`", *times, 1.3)
        (_, asked_for_one), (share, asked) = (_while_queued(slurm, scratch, count) for count in (1, _QUEUED_JOBS))
    work = f"{_QUEUED_JOBS:,} queued Slurm jobs"
    yield Ratio(f"{work}: the run's share of a core", "The allowance", share * 100, 2, 1, "%")
    yield Ratio(f"{work}: `squeue` in {_WATCHED_SECONDS} s", "pipec, 1 job", asked, asked_for_one, 1, "calls")


def _run(count: int, partition: str) -> list[str]:
    Path("pipec.toml").write_text(f'[placements.default]\nbackend = "slurm"\noptions = ["--partition={partition}"]')
    return [str(PIPEC), "run", "main.pipe", "--quiet", "-i", f"count={count}"]


def _while_queued(slurm, scratch: Path, count: int) -> tuple[float, int]:
    """The share of a core, with that of `squeue`, once all are queued; and the calls of `squeue` from the start."""
    calls, counting = scratch / "calls", scratch / "bin" / "squeue"
    counting.parent.mkdir(exist_ok=True)
    counting.write_text(f'#!/bin/sh\necho >> {shlex.quote(str(calls))}\nexec {shutil.which("squeue")} "$@"\n')
    counting.chmod(0o755)
    calls.write_text("")
    environment = os.environ | {"PATH": f"{counting.parent}:{os.environ['PATH']}"}
    with psutil.Popen(_run(count, "held"), env=environment, stderr=subprocess.DEVNULL) as run:
        try:
            started = time.monotonic()
            wait_for(lambda: len(slurm.jobs()) == count)
            queued, before = time.monotonic(), sum(run.cpu_times()[:4])
            time.sleep(started + _WATCHED_SECONDS - queued)
            return (sum(run.cpu_times()[:4]) - before) / (time.monotonic() - queued), calls.read_text().count("\n")
        finally:
            run.terminate()
