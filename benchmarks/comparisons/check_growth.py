"""`pipec check` against itself: ten times the tasks should take about ten times as long."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PIPEC, Ratio, side_by_side
from benchmarks.workflows import write_pipe


def compare(scratch: Path) -> Iterator[Ratio]:
    times = side_by_side(
        [PIPEC, "check", write_pipe(scratch, 10_000)], [PIPEC, "check", write_pipe(scratch, 1_000)], rounds=3
    )
    yield Ratio("`check`, 10,000 tasks", "pipec, 1,000 tasks", *times, 11)
