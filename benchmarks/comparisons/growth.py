"""pipec against itself: ten times the tasks or items should take about ten times as long, in bounded memory.

A step should cost no more in a `for` than in a `map`.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PIPEC, Ratio, first_check, peak_mib, side_by_side
from benchmarks.steps import write_chain, write_for, write_keyed_for, write_map
from benchmarks.workflows import write_pipe


def compare(scratch: Path) -> Iterator[Ratio]:
    for command, write, count, what in (
        ("check", write_pipe, 10_000, "tasks"),
        ("run", write_chain, 10_000, "tasks"),
        ("run", write_map, 100_000, "items in a `map`"),
        ("run", write_for, 100_000, "items in a `for`"),
        ("run", write_keyed_for, 100_000, "items in a `parallel for` with keys"),
    ):
        files = [write(scratch, size) for size in (count, count // 10)]
        large, small = (first_check(file) if command == "check" else [PIPEC, command, file] for file in files)
        work = f"`{command}`, {count:,} {what}"
        yield Ratio(work, f"pipec, {count // 10:,} {what}", *side_by_side(large, small, rounds=3), 11)
        if command == "run":
            yield Ratio(f"{work}: memory", "The allowance", peak_mib(large), 200, 1, "MiB")
    in_for, in_map = ([PIPEC, "run", write(scratch, 30_000)] for write in (write_for, write_map))
    yield Ratio("`run`, 30,000 items in a `for`", "pipec, in a `map`", *side_by_side(in_for, in_map, rounds=5), 1)
