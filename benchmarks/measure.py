"""Timing whole processes side by side."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

PIPEC = Path(sys.executable).with_name("pipec")


class Ratio(NamedTuple):
    """A row of the table: two figures, and the most that `ours / theirs` should be, if there is a target."""

    work: str
    against: str
    ours: float
    theirs: float
    target: float | None
    unit: str = "s"


def first_check(file: Path) -> Command:
    """`pipec check` after an edit, so that no kept result answers it."""
    return ["sh", "-c", 'echo // >> "$1" && exec "$0" check "$1"', PIPEC, file]


def side_by_side(ours: Command, theirs: Command, *, rounds: int) -> tuple[float, float]:
    """The median time of each. They take turns, so that a change in the machine's load falls on both."""
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    return statistics.median(pair[0] for pair in pairs), statistics.median(pair[1] for pair in pairs)


def seconds(command: Command) -> float:
    """How long a command takes. A failure ends the benchmark, since its time would mean nothing."""
    started = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    elapsed = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"{shlex.join(map(str, command))} failed:\n{done.stdout[-2000:]}")
    return elapsed


def peak_mib(command: Command) -> float:
    """The most memory that a command's process held."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{shlex.join(map(str, command))} failed")
    return usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
