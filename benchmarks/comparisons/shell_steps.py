"""Trivial shell steps, two at a time, against make. Both are whole processes, so pipec's start-up counts."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PIPEC, Ratio, side_by_side

STEPS = 3_000

_SOURCE = f"""
foreach Each(items: List<Int> = lists.range({STEPS})) {{ concurrency 2 }}
task Step(n: Int) {{ shell ': "$n"' }}
pipeline Main {{ use Each.item -> Step use Step -> Each.end }}
"""
_MAKEFILE = f"""
all: {" ".join(f"step{n}" for n in range(STEPS))}
step%:
\t@: "$*"
"""


def compare(scratch: Path) -> Iterator[Ratio]:
    (scratch / "main.pipe").write_text(_SOURCE, encoding="utf-8")
    (scratch / "Makefile").write_text(_MAKEFILE, encoding="utf-8")
    times = side_by_side([PIPEC, "run", "main.pipe", "-j", "2"], ["make", "-j2", "SHELL=bash"], rounds=5)
    yield Ratio(f"{STEPS:,} shell steps, `-j 2`", "`make -j2 SHELL=bash`", *times, 1.3)
