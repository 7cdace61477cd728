"""pipec against itself: ten times the tasks or items should take about ten times as long, in bounded memory."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PIPEC, Ratio, peak_mib, side_by_side
from benchmarks.steps import write_chain, write_map
from benchmarks.workflows import write_pipe


def compare(scratch: Path) -> Iterator[Ratio]:
    for command, write, count, what in (
        ("check", write_pipe, 10_000, "tasks"),
        ("run", write_chain, 10_000, "tasks"),
        ("run", write_map, 100_000, "items"),
    ):
        large, small = ([PIPEC, command, write(scratch, size)] for size in (count, count // 10))
        work = f"`{command}`, {count:,} {what}"
        yield Ratio(work, f"pipec, {count // 10:,} {what}", *side_by_side(large, small, rounds=3), 11)
        if command == "run":
            yield Ratio(f"{work}: memory", "The allowance", peak_mib(large), 200, 1, "MiB")
