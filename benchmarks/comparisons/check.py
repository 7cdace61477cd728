"""`pipec check` against `miniwdl check`, as whole processes."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import PIPEC, Ratio, side_by_side
from benchmarks.workflows import write_pipe, write_wdl

MINIWDL_VERSION = "1.16.0"


def compare(scratch: Path) -> Iterator[Ratio]:
    miniwdl = peers.install("miniwdl", MINIWDL_VERSION) / "miniwdl"
    for tasks, rounds, target in [(10, 7, 0.8), (1_000, 3, 0.1)]:
        times = side_by_side(
            [PIPEC, "check", write_pipe(scratch, tasks)],
            # pipec does not lint scripts, so miniwdl is spared that work too.
            [miniwdl, "check", "--no-shellcheck", write_wdl(scratch, tasks)],
            rounds=rounds,
        )
        yield Ratio(f"`check`, {tasks:,} tasks", f"miniwdl {MINIWDL_VERSION}", *times, target)
