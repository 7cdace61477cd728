"""Trivial shell steps, two at a time, against make. Each tool's time for one step is taken off as its start-up."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PIPEC, Ratio, side_by_side

STEPS = 3_000

_SOURCE = """
foreach Each(items: List<Int> = lists.range({count})) {{ concurrency 2 }}
task Step(n: Int) {{ shell ': "$n"' }}
pipeline Main {{ use Each.item -> Step use Step -> Each.end }}
"""
_MAKEFILE = """
all: {targets}
step%:
\t@: "$*"
"""


def compare(scratch: Path) -> Iterator[Ratio]:
    (ours, theirs), (our_start, their_start) = _times(scratch, STEPS), _times(scratch, 1)
    yield Ratio(f"{STEPS:,} shell steps, `-j 2`", "`make -j2 SHELL=bash`", ours - our_start, theirs - their_start, 1.2)


def _times(scratch: Path, count: int) -> tuple[float, float]:
    targets = " ".join(f"step{n}" for n in range(count))
    (scratch / "main.pipe").write_text(_SOURCE.format(count=count), encoding="utf-8")
    (scratch / "Makefile").write_text(_MAKEFILE.format(targets=targets), encoding="utf-8")
    return side_by_side([PIPEC, "run", "main.pipe", "-j", "2"], ["make", "-j2", "SHELL=bash"], rounds=5)
